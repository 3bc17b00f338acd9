/* The parts of compiling that need no compiler: reading sources, requests and C++ types. */
#include "base/text.h"
#include "client/lib/compile/encoding.h"
#include "client/lib/compile/paths.h"
#include "client/lib/compile/program.h"
#include "client/lib/compile/scan.h"
#include "server/compile/common/key.h"
#include "server/compile/common/signature.h"
#include "tests/unit/unit.h"

static tk_arena arena;

#define BYTES(literal) ((tk_view){(const uint8_t *)(literal), sizeof(literal) - 1})

static void test_decoding(void **state TK_UNUSED)
{
    const struct {
        tk_view saved;
        tk_view read;
    } cases[] = {
        {BYTES(""), BYTES("")},
        {BYTES("\xef\xbb\xbf"), BYTES("")},
        {BYTES("\xef\xbb\xbfx\r\ny\rz\r\n\x1a"), BYTES("x\ny\nz\n")},
        {BYTES("\xe9 \xc3\xa9 \xc3"), BYTES("\xc3\xa9 \xc3\xa9 \xc3\x83")},
        {BYTES("\xff\xfex\0\x3d\xd8\x00\xde\x3d\xd8"), BYTES("x\xf0\x9f\x98\x80\xef\xbf\xbd")},
        {BYTES("\xff\xfe\0\0x\0\0\0\r\0\0\0"), BYTES("x\n")},
        {BYTES("\1\0\2\0\0\0\3\0"), BYTES("\1\0\2\0\0\0\3\0")},
        {BYTES("\xfe\xff\xde\x00\0x\xd8\x3d\0y\xd8\x3d\xde\x00\1"),
         BYTES("\xef\xbf\xbdx\xef\xbf\xbdy\xf0\x9f\x98\x80")},
        {BYTES("\0\0\xfe\xff\0\1\xf6\0\0\x11\0\0\0\0\0x"), BYTES("\xf0\x9f\x98\x80\xef\xbf\xbdx")},
        {BYTES("\xff\xfe"), BYTES("")},
        {BYTES("\xef\xbb\xbf\x80\xff\xe2\x82\xac"), BYTES("\xc2\x80\xc3\xbf\xe2\x82\xac")},
        {BYTES("\0x\0y"), BYTES("xy")},
        {BYTES("text\0"), BYTES("text")},
        {BYTES("BC\xc0\xde\0\r\n\0"), BYTES("BC\xc0\xde\0\r\n\0")},
    };
    for (size_t i = 0; i < TK_COUNT(cases); i++) {
        if (!tk_view_equal(tk_source_decode(cases[i].saved, &arena), cases[i].read))
            fail_msg("case %zu", i);
    }
}

static void test_scanning(void **state TK_UNUSED)
{
    tk_includes found = tk_scan_includes("#include\"a.h\"\n"
                                         "  #  include /* why */ <b c.h> // \"no.h\"\n"
                                         "// #include \"no.h\"\n"
                                         "/* x\n */ #include \\\n \"c.h\"\n"
                                         "#include_next <d.h>\n"
                                         "#includes \"no.h\"\n"
                                         "#if __has_include( \"e.h\" )\n"
                                         "#include \"",
                                         &arena);
    const char *expected[] = {"a.h", "b c.h", "c.h", "d.h", "e.h"};
    assert_int_equal(found.named.count, TK_COUNT(expected));
    for (size_t i = 0; i < TK_COUNT(expected); i++) {
        assert_string_equal(found.named.items[i].name, expected[i]);
        assert_int_equal(found.named.items[i].quoted, i % 2 == 0);
    }
    assert_false(found.has_computed);
    assert_true(tk_scan_includes("#include NAME(x)", &arena).has_computed);
}

static void test_paths(void **state TK_UNUSED)
{
    const char *reached;
    tk_location joined =
        tk_location_join((tk_location){"src/", "/p/q/src/"}, "./a/../../b//c.h", &reached, &arena);
    assert_string_equal(joined.absolute, "/p/q/b/c.h");
    assert_string_equal(reached, "/p/q/");
    joined = tk_location_join((tk_location){"", "/p/"}, "../../../c.h", &reached, &arena);
    assert_string_equal(joined.absolute, "/c.h");
    assert_string_equal(tk_path_between("/p/src/", "/p/srcs/c.h", &arena), "../srcs/c.h");
}

static void test_a_request_cannot_leave_the_scratch_folder(void **state TK_UNUSED)
{
    const char *places[] = {"a/..b/c.", "/a", "..", "a/../../b", "a//b", "a/", "./a"};
    for (size_t i = 0; i < TK_COUNT(places); i++) {
        tk_pb_SourceFile good = {"k.cu", .path = ""};
        tk_pb_SourceFile file = {"k.h", .path = places[i]};
        const tk_pb_CompileRequest requests[] = {
            {.arch = "", .sources = {&file, 1}},
            {.arch = "", .sources = {&good, 1}, .headers = {&file, 1}},
            {.arch = "", .sources = {&good, 1}, .include_folders = {&places[i], 1}},
            {.arch = "", .sources = {&good, 1}, .pre_includes = {&places[i], 1}},
        };
        for (size_t k = 0; k < TK_COUNT(requests); k++)
            assert_int_equal(tk_request_check(&requests[k], 1, NULL), i ? TK_ERROR_INVALID : TK_OK);
    }
}

static void test_signatures(void **state TK_UNUSED)
{
    const struct {
        const char *symbol;
        const char *name;
        size_t count;
    } cases[] = {
        {"plain", "plain", 0},
        {"_Z4nonev", "none", 0},
        {"_Z4gemmIfEviPKT_S2_PS0_", "gemm<float>", 4},
        {"_ZN1a1kIjLi3EEEvSt4pairIT_cEPFviiE", "a::k<unsigned int, 3>", 2},
    };
    for (size_t i = 0; i < TK_COUNT(cases); i++) {
        tk_signature signature = tk_signature_parse(tk_demangle(cases[i].symbol, &arena), &arena);
        assert_string_equal(signature.name, cases[i].name);
        assert_int_equal(signature.types.count, cases[i].count);
    }
}

static void test_types(void **state TK_UNUSED)
{
    const struct {
        const char *type;
        tk_type_meaning meaning;
    } cases[] = {
        {"unsigned long", {"unsigned long", TK_PARAMETER_SCALAR, TK_TYPE_U64}},
        {"__half", {"__half", TK_PARAMETER_SCALAR, TK_TYPE_F16}},
        {"int const volatile*", {"const volatile int *", TK_PARAMETER_POINTER, TK_TYPE_I32}},
        {"float4 const*", {"const float4 *", TK_PARAMETER_POINTER, TK_TYPE_F32}},
        {"__nv_bfloat162*", {"__nv_bfloat162 *", TK_PARAMETER_POINTER, TK_TYPE_BF16}},
        {"double (*) [8]", {"double (*) [8]", TK_PARAMETER_POINTER, TK_TYPE_F64}},
        {"float**", {"float **", TK_PARAMETER_POINTER, TK_TYPE_UNKNOWN}},
        {"float (*)(int)", {"float (*)(int)", TK_PARAMETER_POINTER, TK_TYPE_UNKNOWN}},
        {"int24*", {"int24 *", TK_PARAMETER_POINTER, TK_TYPE_UNKNOWN}},
        {"Span<float*>", {"Span<float*>", TK_PARAMETER_UNKNOWN, TK_TYPE_UNKNOWN}},
        {"short [2][3]", {"short [2][3]", TK_PARAMETER_UNKNOWN, TK_TYPE_I16}},
    };
    for (size_t i = 0; i < TK_COUNT(cases); i++) {
        tk_type_meaning meaning = tk_type_meaning_of(cases[i].type, &arena);
        assert_string_equal(meaning.spelling, cases[i].meaning.spelling);
        assert_int_equal(meaning.kind, cases[i].meaning.kind);
        assert_int_equal(meaning.type, cases[i].meaning.type);
    }
}

/* The offsets are those in ptxas's cubins of f(int *, alignas(64) S, int). */
static void test_a_gpu_lays_out_ptx_for_itself(void **state TK_UNUSED)
{
    tk_pb_ParameterInfo parameters[] = {
        {"", .size = 8, .offset = 0, .alignment = 8},
        {"", .size = 64, .offset = 32, .alignment = 64},
        {"", .size = 4, .offset = 96, .alignment = 4},
    };
    tk_pb_KernelInfo kernel = {"f", "f", .parameters = {parameters, TK_COUNT(parameters)}};
    tk_pb_CompileReply reply = {.program = {.arch = "sm_80", .kernels = {&kernel, 1}}};
    tk_program *program = tk_program_create(&reply, false, NULL, 0, &(tk_arena){0});
    const struct {
        tk_device_info device;
        size_t offset;
    } cases[] = {
        {{.kind = TK_DEVICE_GPU, .arch = "sm_90"}, 48},
        {{.kind = TK_DEVICE_GPU, .arch = "sm_120"}, 64},
        {{.kind = TK_DEVICE_GPU, .arch = "sm_86"}, 32},
        {{.kind = TK_DEVICE_CPU, .arch = "sm_80"}, 32},
    };
    for (size_t i = 0; i < TK_COUNT(cases); i++) {
        tk_program *placed = tk_program_on(program, &cases[i].device);
        const tk_kernel_info *info = tk_program_describe(placed)->kernels[0];
        assert_int_equal(info->parameters[1]->offset, cases[i].offset);
        assert_int_equal(info->parameters[2]->offset, cases[i].offset + 64);
        tk_program_destroy(placed);
    }
    tk_program_destroy(program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_decoding),
        cmocka_unit_test(test_scanning),
        cmocka_unit_test(test_paths),
        cmocka_unit_test(test_a_request_cannot_leave_the_scratch_folder),
        cmocka_unit_test(test_signatures),
        cmocka_unit_test(test_types),
        cmocka_unit_test(test_a_gpu_lays_out_ptx_for_itself),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    tk_arena_free(&arena);
    return failures;
}
