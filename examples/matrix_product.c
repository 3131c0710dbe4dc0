// Multiplies two matrices on the first OpenCL device, and checks the result against the host's.
//
//     cc -O2 matrix_product.c -o matrix_product -lOpenCL && cruller run -- ./matrix_product
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { N = 512, RUNS = 20 };

static const char *source =
    "kernel void multiply(int n, global const float *a, global const float *b, global float *c) {\n"
    "    int x = get_global_id(0), y = get_global_id(1);\n"
    "    float sum = 0;\n"
    "    for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];\n"
    "    c[y * n + x] = sum;\n"
    "}\n";

static float a[N][N], b[N][N], c[N][N];

static void check(cl_int status, const char *what) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "%s failed with error %d\n", what, status);
    exit(1);
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

int main(void) {
    // Small whole numbers, so that the sums are exact in any order.
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++) a[y][x] = rand() % 19 - 9, b[y][x] = rand() % 19 - 9;

    cl_int status, n = N;
    cl_platform_id platform;
    cl_device_id device;
    char platform_name[256], device_name[256];
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL), "finding a device");
    check(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name, platform_name, NULL), "naming it");
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof device_name, device_name, NULL), "naming it");
    printf("device: %s, on %s\n", device_name, platform_name);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "making a context");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "making a queue");

    double start = milliseconds();
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "making the program");
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "building the program");
    cl_kernel kernel = clCreateKernel(program, "multiply", &status);
    check(status, "making the kernel");
    printf("build:  %.1f ms\n", milliseconds() - start);

    void *matrices[] = {a, b, c};
    cl_mem buffers[3];
    check(clSetKernelArg(kernel, 0, sizeof n, &n), "setting the size");
    for (int i = 0; i < 3; i++) {
        buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof a, matrices[i], &status);
        check(status, "making a buffer");
        check(clSetKernelArg(kernel, i + 1, sizeof buffers[i], &buffers[i]), "setting a buffer");
    }
    const size_t global[] = {N, N}, local[] = {16, 16};
    double best = 1e9;
    for (int run = 0; run < RUNS; run++) {
        start = milliseconds();
        check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, local, 0, NULL, NULL), "launching");
        check(clFinish(queue), "waiting");
        double taken = milliseconds() - start;
        if (taken < best) best = taken;
    }
    printf("run:    %.2f ms for %d x %d floats, %.1f GFLOP/s (best of %d)\n", best, N, N, 2e-6 * N * N * N / best, RUNS);
    check(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, sizeof c, c, 0, NULL, NULL), "reading the result");

    for (int i = 0; i < 3; i++) clReleaseMemObject(buffers[i]);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);

    int wrong = 0;
    for (int y = 0; y < N; y++) {
        float row[N] = {0};
        for (int k = 0; k < N; k++)
            for (int x = 0; x < N; x++) row[x] += a[y][k] * b[k][x];
        for (int x = 0; x < N; x++) wrong += c[y][x] != row[x];
    }
    printf("result: %d of %d elements agree with the host's\n", N * N - wrong, N * N);
    return wrong != 0;
}
