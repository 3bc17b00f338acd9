#include "tests/unit/unit.h"

#include "server/ptx/excerpt.h"
#include "server/ptx/usage.h"

#define HEAD ".version 8.7\n.target sm_90\n.address_size 64\n"

static const char module[] =
    HEAD ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);\n"
         ".global .u32 used = 1;\n"
         ".global .u64 pointer = generic(used);\n"
         ".const .b8 idle[2] = {1, 2};\n"
         ".func later();\n"
         ".func real() { ret; }\n"
         ".func other_name();\n"
         ".alias other_name, real;\n"
         ".visible .entry a() .maxntid 32, 1, 1 .pragma \"}\"; { // }\n"
         "    /* } */ .pragma \"{\"; { ret; } }\n"
         ".visible .entry b() {\n"
         "    .reg .u64 %p; ld.u64 %p, [pointer]; call later; }\n"
         ".func later() { call other_name; }\n"
         ".file 1 \"k.cu\"\n"
         ".section .debug_str { name: .b8 0 }\n";

static tk_ptx_module *cut(const char *text, const char *kernel, bool with_sections)
{
    tk_arena arena = {0};
    tk_error error;
    tk_ptx_module *part = NULL;
    tk_ptx_index index = tk_ptx_index_of(text);
    tk_view excerpt = kernel ? tk_ptx_kernel_excerpt(&index, kernel, with_sections, &arena)
                             : tk_ptx_variables_excerpt(&index, &arena);
    if (tk_ptx_parse(excerpt, &part, &error))
        fail_msg("%s", error.message);
    tk_ptx_index_free(&index);
    tk_arena_free(&arena);
    return part;
}

static void keeps_what_a_kernel_reaches_and_no_more(void **state TK_UNUSED)
{
    tk_ptx_module *a = cut(module, "a", false), *b = cut(module, "b", true);
    assert_int_equal(a->functions.count, 1);
    assert_int_equal(a->variables.count + a->sections.count, 0);
    assert_string_equal(tk_ptx_file_path(a, 1), "k.cu");

    assert_int_equal(b->functions.count, 4);
    assert_int_equal(b->variables.count, 2);
    assert_int_equal(b->sections.count, 1);
    assert_null(tk_ptx_find_kernel(b, "a"));
    assert_int_equal(tk_ptx_find_kernel(b, "b")->instructions.items[0].line, 15);
    tk_ptx_destroy(a);
    tk_ptx_destroy(b);
}

static void cuts_out_the_variables(void **state TK_UNUSED)
{
    tk_ptx_module *part = cut(module, NULL, false);
    assert_int_equal(part->variables.count, 3);
    assert_int_equal(part->functions.count, 0);
    tk_ptx_destroy(part);
}

static void leaves_whole_what_it_is_not_sure_of(void **state TK_UNUSED)
{
    static const char *const texts[] = {
        HEAD ".global .u32 x, y;",
        HEAD ".global .u32 x<2>;",
        HEAD ".func f()\n.entry k() { ret; }",
        HEAD ".entry k() { /* }",
        HEAD ".entry k() { {}",
        HEAD ".novelty 3",
        HEAD ".section .debug_info { .b8 0 }",
        ".version 1.4\n.target sm_10\n.entry k { ret; }",
    };
    for (size_t i = 0; i < TK_COUNT(texts); i++) {
        tk_ptx_index index = tk_ptx_index_of(texts[i]);
        assert_ptr_equal(tk_ptx_kernel_excerpt(&index, "k", false, NULL).data, texts[i]);
        tk_ptx_index_free(&index);
    }
}

static void skimming_finds_what_a_kernel_uses(void **state TK_UNUSED)
{
    static const char text[] =
        HEAD ".shared .b8 outer[16]; .shared .b8 unused[64]; .extern .shared .b8 more[];\n"
             ".func f() { .reg .u32 %r; .shared .u32 inner; ld.shared.u32 %r, [inner+0]; }\n"
             ".entry k() { .reg .u32 %r<2>; .reg .pred %p;\n"
             "again: add.u32 %r0, %r1, 0x1f; @!%p bra again; mov.b32 {%r0}, /* ; */ outer;\n"
             "@%p mov.u32 %r0,more; call\nf; }";
    tk_ptx_module *skimmed;
    assert_int_equal(tk_ptx_skim(tk_view_of_text(text), &skimmed, NULL), TK_OK);
    tk_ptx_function *kernel = tk_ptx_find_kernel(skimmed, "k");
    tk_ptx_usage usage = tk_ptx_usage_of(skimmed, kernel, &skimmed->arena);
    assert_int_equal(kernel->instructions.count, 3);
    assert_int_equal(usage.static_shared_bytes, 20);
    assert_true(usage.uses_dynamic_shared);
    tk_ptx_destroy(skimmed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_what_a_kernel_reaches_and_no_more),
        cmocka_unit_test(cuts_out_the_variables),
        cmocka_unit_test(leaves_whole_what_it_is_not_sure_of),
        cmocka_unit_test(skimming_finds_what_a_kernel_uses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
