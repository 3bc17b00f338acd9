add_library(tk_survey STATIC ask.c identity.c survey.c take.c)
target_link_libraries(tk_survey PUBLIC tk_base PRIVATE cuda_headers)
target_include_directories(tk_survey PRIVATE $<TARGET_PROPERTY:telekern,INTERFACE_INCLUDE_DIRECTORIES>)

add_executable(telekern-survey main.c)
target_link_libraries(telekern-survey PRIVATE tk_survey telekern)
set_target_properties(telekern-survey PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${drop_in_folder})
