// Lets a cloud of bodies collapse, with the kernels in the file that is named. docs/profiler.md walks through it.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { BODIES = 8192, STEPS = 12 };

static void CL_CALLBACK fail(const char *message, const void *details, size_t size, void *data) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

int main(int argc, char **argv) {
    if (argc != 2) fail("usage: gravity gravity.cl", NULL, 0, NULL);
    // Every later error reaches the callback.
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_DEFAULT, fail, NULL, NULL);
    if (!context) fail("there is no OpenCL device", NULL, 0, NULL);
    cl_device_id device;
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);

    char text[4096];
    const char *source = text;
    snprintf(text, sizeof text, "#include \"%s\"", argv[1]);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "-I .", NULL, NULL);
    cl_kernel attract = clCreateKernel(program, "attract", NULL), move = clCreateKernel(program, "move", NULL);

    static cl_float4 cloud[BODIES], at_rest[BODIES];
    for (int i = 0; i < BODIES; i++)
        cloud[i] = (cl_float4){{drand48() - 0.5, drand48() - 0.5, drand48() - 0.5, 1.0f / BODIES}};
    cl_mem bodies = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof cloud, cloud, NULL);
    cl_mem velocities = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof at_rest, at_rest, NULL);
    const int count = BODIES;
    const float dt = 0.04f;
    clSetKernelArg(attract, 0, sizeof bodies, &bodies);
    clSetKernelArg(attract, 1, sizeof velocities, &velocities);
    clSetKernelArg(attract, 2, sizeof count, &count);
    clSetKernelArg(attract, 3, sizeof dt, &dt);
    clSetKernelArg(move, 0, sizeof bodies, &bodies);
    clSetKernelArg(move, 1, sizeof velocities, &velocities);
    clSetKernelArg(move, 2, sizeof dt, &dt);

    const size_t items = BODIES;
    for (int step = 0; step < STEPS; step++) {
        clEnqueueNDRangeKernel(queue, attract, 1, NULL, &items, NULL, 0, NULL, NULL);
        clEnqueueNDRangeKernel(queue, move, 1, NULL, &items, NULL, 0, NULL, NULL);
    }
    clEnqueueReadBuffer(queue, bodies, CL_TRUE, 0, sizeof cloud, cloud, 0, NULL, NULL);
    double spread = 0;
    for (int i = 0; i < BODIES; i++)
        for (int d = 0; d < 3; d++) spread += cloud[i].s[d] * cloud[i].s[d] / BODIES;
    printf("mean squared distance from the centre: %.4f\n", spread);
    return 0;
}
