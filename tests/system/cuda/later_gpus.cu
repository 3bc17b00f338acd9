// Instructions that came after sm_80. Build for compute_100.

#define KERNEL extern "C" __global__ void

__device__ unsigned in_shared(const void *pointer)
{
    return __cvta_generic_to_shared(pointer);
}

KERNEL hints(int *out)
{
    asm volatile("griddepcontrol.wait;\n"
                 "fence.proxy.async;\n"
                 "fence.mbarrier_init.release.cluster;\n"
                 "fence.acq_rel.cluster;\n"
                 "cp.async.bulk.prefetch.L2.global [%0], 16;" ::"l"(out));
    out[threadIdx.x] = threadIdx.x;
    asm volatile("griddepcontrol.launch_dependents;");
}

// The members are lanes 3 to 30, with the odd ones in a group of their own.
KERNEL elect(int2 *out)
{
    unsigned lane = threadIdx.x % 32, members = 0x7FFFFFF8 & 0x55555555 << lane % 2;
    int leader = -1, leads = -1;
    if (members >> lane & 1)
        asm volatile("{ .reg .pred p; elect.sync %0|p, %2; selp.s32 %1, 1, 0, p; }"
                     : "=r"(leader), "=r"(leads)
                     : "r"(members));
    out[threadIdx.x] = {leader, leads};
}

KERNEL reduce_floats(const float *in, float4 *out)
{
    float own = in[threadIdx.x];
    unsigned members = 0xFF << (threadIdx.x & 24);
    float4 &all = out[threadIdx.x];
    asm volatile("redux.sync.min.f32 %0, %4, %5;\n"
                 "redux.sync.max.abs.f32 %1, %4, %5;\n"
                 "redux.sync.min.NaN.f32 %2, %4, %5;\n"
                 "redux.sync.max.NaN.f32 %3, %4, %5;"
                 : "=&f"(all.x), "=&f"(all.y), "=&f"(all.z), "=&f"(all.w)
                 : "f"(own), "r"(members));
}

// Four matrices by rows, two by columns, and then one that is transposed in registers.
KERNEL store_matrices(int shift, const unsigned *in, int4 *out)
{
    __shared__ int4 rows[48];
    unsigned lane = threadIdx.x, x[4] = {in[lane], in[32 + lane], in[64 + lane], in[96 + lane]};
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     in_shared(&rows[lane])),
                 "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3])
                 : "memory");
    asm volatile(
        "stmatrix.sync.aligned.m8n8.x2.trans.b16 [%0], {%1, %2};" ::"l"(&rows[32 + lane + shift]),
        "r"(x[0]), "r"(x[1])
        : "memory");
    __syncwarp();
    for (int i = lane; i < 48; i += 32)
        out[i] = rows[i];
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(x[3]));
    ((unsigned *)&out[48])[lane] = x[3];
}

// a is 16 by 32 and b is 8 by 32, both by rows.
KERNEL multiply_bytes(const unsigned *a, const unsigned *b, float2 *d)
{
    unsigned lane = threadIdx.x, at = lane / 4 * 8 + lane % 4;
    asm volatile("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32 {%0, %1, %2, %3},"
                 " {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(d[lane].x), "+f"(d[lane].y), "+f"(d[32 + lane].x), "+f"(d[32 + lane].y)
                 : "r"(a[at]), "r"(a[at + 64]), "r"(a[at + 4]), "r"(a[at + 68]), "r"(b[at]),
                   "r"(b[at + 4]));
}

// a is 16 by 16 and b is 8 by 16.
KERNEL multiply_doubles(const double *a, const double *b, double2 *d)
{
    unsigned lane = threadIdx.x, at = lane / 4 * 16 + lane % 4;
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3},"
                 " {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
                 : "+d"(d[lane].x), "+d"(d[lane].y), "+d"(d[32 + lane].x), "+d"(d[32 + lane].y)
                 : "d"(a[at]), "d"(a[at + 128]), "d"(a[at + 4]), "d"(a[at + 132]), "d"(a[at + 8]),
                   "d"(a[at + 136]), "d"(a[at + 12]), "d"(a[at + 140]), "d"(b[at]), "d"(b[at + 4]),
                   "d"(b[at + 8]), "d"(b[at + 12]));
}

// Through each space, with its four words reversed on the way.
KERNEL move_128_bits(int shift, const int4 *in, int4 *out)
{
    __shared__ int4 cells[64];
    asm volatile("{ .reg .b128 q<2>; .reg .b32 w<4>; .local .align 16 .b128 own;\n"
                 "ld.relaxed.gpu.b128 q0, [%0];\n"
                 "mov.b128 {w0, w1, w2, w3}, q0; mov.b128 q1, {w3, w2, w1, w0}; mov.b128 q0, q1;\n"
                 "st.local.b128 [own], q0; ld.local.b128 q1, [own]; st.shared.b128 [%1], q1;\n"
                 "bar.sync 0; ld.shared.b128 q0, [%2]; st.release.sys.b128 [%3], q0; }" ::"l"(
                     &in[threadIdx.x + shift]),
                 "r"(in_shared(&cells[threadIdx.x])), "r"(in_shared(&cells[63 - threadIdx.x])),
                 "l"(&out[threadIdx.x])
                 : "memory");
}

struct __align__(16) pair {
    long long low, high;
};

// cells[0] counts up in one half and down in the other. All pass their number through cells[1].
KERNEL swap_128_bits(pair *cells, pair *taken)
{
    long long own = blockIdx.x * blockDim.x + threadIdx.x + 1;
    for (pair guess = {}, found;; guess = found) {
        found = atomicCAS(cells, guess, pair{guess.low + own, guess.high - own});
        if (found.low == guess.low && found.high == guess.high)
            break;
    }
    taken[own - 1] = atomicExch(cells + 1, pair{own, -own});
}

KERNEL add_vectors(float4 *sums, float4 *found)
{
    found[threadIdx.x] = atomicAdd(&sums[threadIdx.x + 1], float4{1, 2, 3, (float)threadIdx.x});
    atomicAdd(sums, float4{1, 2, 3, (float)threadIdx.x});
}

KERNEL move_256_bits(const float *in, float *out)
{
    asm volatile("{ .reg .f32 f<8>; ld.global.v8.f32 {f0, f1, f2, f3, f4, f5, f6, f7}, [%0];\n"
                 "st.global.v8.f32 [%1], {f7, f6, f5, f4, f3, f2, f1, f0}; }" ::"l"(
                     in + 8 * (threadIdx.x ^ 5)),
                 "l"(out + 8 * threadIdx.x)
                 : "memory");
}

// The sum of 1 to n, from an array that has to outlive the calls below it.
__device__ __noinline__ int sum_on_stack(int n, int depth, int beyond)
{
    volatile int *numbers = (int *)alloca(n * sizeof(int));
    for (int i = 0; i < n + beyond; i++)
        numbers[i] = i + 1;
    int sum = depth ? sum_on_stack(n + 1, depth - 1, 0) : 0;
    for (int i = 0; i < n; i++)
        sum += numbers[i];
    return sum;
}

// Together the rounds ask for more than the stack has.
KERNEL allocate(int size, int beyond, int *out)
{
    int sum = 0;
#pragma unroll 1
    for (int round = 0; round < 40; round++)
        sum += sum_on_stack(size + threadIdx.x, threadIdx.x % 3, beyond);
    out[threadIdx.x] = sum;
}

KERNEL save_the_stack(int *out)
{
#pragma unroll 1
    for (int round = 0; round < 40; round++)
        asm volatile("{ .reg .b64 top, a, b; .reg .b32 v;\n"
                     "stacksave.u64 top; alloca.u64 a, 9001, 8; alloca.u64 b, %1, 64;\n"
                     "st.local.u32 [a], %0; st.local.u32 [b], 7; ld.local.u32 v, [a];\n"
                     "cvt.u32.u64 %0, b; and.b32 %0, %0, 63; add.s32 %0, %0, v;\n"
                     "ld.local.u32 v, [b]; add.s32 %0, %0, v; stackrestore.u64 top; }"
                     : "+r"(out[threadIdx.x])
                     : "l"(4ull + threadIdx.x));
}

__device__ void await(unsigned barrier, int parity)
{
    asm volatile("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
                 "@!p bra AGAIN; }" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

// The first warp waits for 128 numbers, which lanes of the second copy after they have arrived.
KERNEL copy_in_bulk(int size, const int *in, int *out)
{
    __shared__ __align__(16) int cells[128];
    __shared__ long long object;
    unsigned t = threadIdx.x, barrier = in_shared(&object);
    if (t == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], 2;" ::"r"(barrier) : "memory");
    __syncthreads();
    if (t >= 62) {
        int start = (t - 62) * 16, bytes = t == 62 ? 64 : size - 64;
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier),
                     "r"(bytes));
        for (volatile int pause = 0; pause < 50; pause = pause + 1)
            __nanosleep(1);
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], %2, [%3];" ::"r"(in_shared(cells + start)),
                     "l"(in + start), "r"(bytes), "r"(barrier)
                     : "memory");
    } else if (t < 32) {
        await(barrier, 0);
        for (int i = t; i < 128; i += 32)
            cells[i] *= 2;
    }
    __syncthreads();
    if (t == 5)
        asm volatile(
            "st.bulk.shared::cta [%0], 24, 0;\n"
            "cp.async.bulk.global.shared::cta.bulk_group [%1], [%0], 256;\n"
            "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%1+256], [%0+256], 256, "
            "0x0F0F;\n"
            "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::"r"(in_shared(cells)),
            "l"(out)
            : "memory");
}

// Each block does its own work, and that of any which it can cancel.
KERNEL steal_work(int *done)
{
    __shared__ int4 response;
    __shared__ long long object;
    unsigned barrier = in_shared(&object), block = blockIdx.x, has_work = 1;
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
    for (int parity = 0; has_work; parity ^= 1) {
        atomicAdd(&done[block], 1);
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%1], 16;\n"
                     "clusterlaunchcontrol.try_cancel.async.shared::cta"
                     ".mbarrier::complete_tx::bytes.b128 [%0], [%1];" ::"r"(in_shared(&response)),
                     "r"(barrier)
                     : "memory");
        await(barrier, parity);
        asm volatile("{ .reg .b128 q; .reg .pred p; ld.shared.b128 q, [%2];\n"
                     "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, q;\n"
                     "@p clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %0, q;\n"
                     "selp.u32 %1, 1, 0, p; }"
                     : "+r"(block), "=r"(has_work)
                     : "r"(in_shared(&response))
                     : "memory");
    }
}

__device__ void look_at_cluster(int *out)
{
    __shared__ int cells[64];
    cells[threadIdx.x] = threadIdx.x;
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
    int *mapped = (int *)__cluster_map_shared_rank(cells, __clusterRelativeBlockRank());
    out += 8 * (blockIdx.x * 64 + threadIdx.x);
    out[0] = mapped[63 - threadIdx.x];
    out[1] = __clusterIdx().x;
    out[2] = __clusterGridDimInClusters().x;
    out[3] = __clusterSizeInBlocks() * __clusterDim().y;
    out[4] = __clusterRelativeBlockIdx().x + __cluster_query_shared_rank(mapped);
    out[5] = __clusterDimIsSpecified();
    out[6] = __isClusterShared(mapped);
}

KERNEL cluster_of_one(int *out)
{
    look_at_cluster(out);
}

KERNEL __cluster_dims__(2) cluster_of_two(int *out)
{
    look_at_cluster(out);
}
