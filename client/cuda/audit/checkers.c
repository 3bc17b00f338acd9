#include "client/cuda/audit/checkers.h"

#include <sys/mman.h>

#include "client/cuda/audit/object_file.h"
#include "client/cuda/audit/slots.h"

/*
 * Each hides the races that have that library in one of their two stacks. The dynamic linker is
 * here for the thread-local variables of libraries that were opened late, which it allocates.
 * The stub that nvcc writes for a kernel stores the same value in a static variable at each launch.
 */
static const char suppressions[] = "race:libtelekern*.so\n"
                                   "race:ld-linux\n"
                                   "race:libcuda.so\n"
                                   "race:libcudart.so\n"
                                   "race:libnvidia-ml.so\n"
                                   "race:libgrpc\n"
                                   "race:libgpr\n"
                                   "race:libabsl_\n"
                                   "race_top:__device_stub_\n";

/* 0 if the program has defined the function itself. */
static uint64_t find_default(tk_mapping file, uint32_t table_type)
{
    tk_symbol_table table = tk_symbol_table_of(file, table_type);
    for (const Elf64_Sym *symbol = table.symbols; symbol < table.symbols + table.count; symbol++) {
        if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && tk_has_room_for_jump(symbol) &&
            strcmp(tk_function_name(&table, symbol), "__tsan_default_suppressions") == 0)
            return symbol->st_value;
    }
    return 0;
}

/*
 * It cannot see how our libraries and gRPC synchronise. They become its default suppressions, which
 * unlike a file in TSAN_OPTIONS add to the user's own.
 */
static void quiet_thread_sanitizer(const tk_object *object)
{
    /* Little else imports this, and a runtime that is linked statically need export nothing. */
    if (!tk_object_import(object, "__libc_stack_end") || !tk_object_import(object, "dlsym"))
        return;
    struct __attribute__((packed)) {
        uint8_t move_to_rax[2];
        const char *text;
        uint8_t go_back;
    } code = {{0x48, 0xb8}, suppressions, 0xc3};

    tk_mapping file = tk_object_map(object);
    uint64_t function = find_default(file, SHT_DYNSYM) ?: find_default(file, SHT_SYMTAB);
    if (function && tk_protection_of(file, function, sizeof code) & PROT_EXEC)
        tk_overwrite(object->base + function, &code, sizeof code, PROT_READ | PROT_EXEC);
    tk_unmap(file);
}

/*
 * At exit, valgrind has glibc free its own memory if it finds this function. With an auditor, glibc
 * then frees some that did not come from malloc, which valgrind reports.
 */
static void quiet_valgrind(const tk_object *object)
{
    Elf64_Sym *import =
        tk_object_find(object, "_vgnU_freeres") ? tk_object_import(object, "__libc_freeres") : NULL;
    if (import)
        tk_object_bind(object, import, NULL);
}

void tk_quiet_checker(const tk_object *object)
{
    quiet_thread_sanitizer(object);
    quiet_valgrind(object);
}
