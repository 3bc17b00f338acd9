/* telekern-survey, which tk_survey_ask starts. It writes a tk_survey to its standard output. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "client/cuda/survey/ask.h"
#include "client/cuda/survey/take.h"

int main(int count, char **words)
{
    /* Whatever else is printed, as by ssh, must stay out of the answer. */
    int answer = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        close(STDOUT_FILENO);

    static tk_survey survey;
    tk_survey_take(count > 1 && strcmp(words[1], TK_SURVEY_WITH_LOAD) == 0, &survey);
    return tk_write_all(answer, &survey, sizeof survey) ? EXIT_SUCCESS : EXIT_FAILURE;
}
