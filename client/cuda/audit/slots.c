#include "client/cuda/audit/slots.h"

#include "client/cuda/audit/program.h"

/* Each of two runtimes has some 460 functions, and the longest name has 55 letters. */
#define SLOT_LIMIT 4096
#define NAME_LIMIT 112

/* All of a process's copies of one runtime share them, so closing a library leaks nothing. */
typedef struct slot {
    _Atomic(void *) target; /* first, since the jump goes through it */
    const char *library;
    char name[NAME_LIMIT];
} slot;

static slot slots[SLOT_LIMIT];
static size_t slot_count;

/* Returns where the call goes on, with the first argument that it finds in place afterwards. */
__attribute__((used)) static void *bind_slot(slot *called, const char **first_argument)
{
    void *function = tk_program_lookup(called->library, called->name);
    if (function)
        return called->target = function;
    *first_argument = called->name;
    return tk_program_lookup(called->library, "cudaTelekernRefuse");
}

/* The slot is in r11. No function of the runtime takes an argument in a vector register. */
__attribute__((visibility("hidden"))) void tk_first_call(void);
__asm__(".pushsection .text\n"
        ".globl tk_first_call\n"
        ".hidden tk_first_call\n"
        ".type tk_first_call, @function\n"
        "tk_first_call:\n"
        "  .cfi_startproc\n"
        "  .irp saved, rax, r9, r8, rcx, rdx, rsi, rdi\n"
        "    push %\\saved\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "  .endr\n"
        "  mov %r11, %rdi\n"
        "  mov %rsp, %rsi\n"
        "  call bind_slot\n"
        "  mov %rax, %r11\n"
        "  .irp saved, rdi, rsi, rdx, rcx, r8, r9, rax\n"
        "    pop %\\saved\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "  .endr\n"
        "  jmp *%r11\n"
        "  .cfi_endproc\n"
        ".size tk_first_call, . - tk_first_call\n"
        ".popsection");

static slot *slot_for(const char *library, const char *name, size_t length)
{
    /* Open addressing, in a table of indexes so that the slots in use stay on few pages. */
    static uint16_t numbers[2 * SLOT_LIMIT];
    size_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 33 + (unsigned char)name[i];
    for (; numbers[hash % TK_COUNT(numbers)]; hash++) {
        slot *each = &slots[numbers[hash % TK_COUNT(numbers)] - 1];
        if (each->library == library && !strncmp(each->name, name, length) && !each->name[length])
            return each;
    }
    if (slot_count == SLOT_LIMIT)
        return NULL;
    slot *made = &slots[slot_count++];
    numbers[hash % TK_COUNT(numbers)] = (uint16_t)slot_count;
    made->target = (void *)tk_first_call;
    made->library = library;
    memcpy(made->name, name, length);
    return made;
}

bool tk_write_jump(void *code, const char *library, const char *name, size_t length)
{
    slot *through = length < NAME_LIMIT ? slot_for(library, name, length) : NULL;
    struct __attribute__((packed)) {
        uint8_t move_to_r11[2];
        slot *address;
        uint8_t jump_through_r11[3];
    } jump = {{0x49, 0xbb}, through, {0x41, 0xff, 0x23}};
    _Static_assert(sizeof jump == TK_JUMP_SIZE, "callers make room for it");
    if (through)
        memcpy(code, &jump, sizeof jump);
    return through;
}
