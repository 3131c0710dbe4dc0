// Runs a kernel with a coroutine for each work-item of a group. The arguments are the global offset, the global size
// and the local size; the buffers come joined on standard input, and leave on standard output.
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

enum { MOST_ITEMS = 2048, STACK = 256 << 10 };

void work_item(void *buffers, void *locals);

static _Alignas(128) char buffers[16 << 20], locals[1 << 20], stacks[MOST_ITEMS][STACK];
static ucontext_t scheduler, contexts[MOST_ITEMS];
static size_t offset[3], global[3], local[3], group, item, running;

size_t host_global_offset(int d) { return offset[d]; }
size_t host_global_size(int d) { return global[d]; }
size_t host_num_groups(int d) { return (global[d] + local[d] - 1) / local[d]; }

static size_t coordinate(size_t linear, size_t size(int), int d) {
    for (int faster = 0; faster < d; faster++) linear /= size(faster);
    return linear % size(d);
}

size_t host_group_id(int d) { return coordinate(group, host_num_groups, d); }

size_t host_local_size(int d) {
    size_t left = global[d] - host_group_id(d) * local[d];
    return left < local[d] ? left : local[d];
}

size_t host_local_id(int d) { return coordinate(item, host_local_size, d); }
size_t host_global_id(int d) { return offset[d] + host_group_id(d) * local[d] + host_local_id(d); }
void host_barrier(void) { swapcontext(&contexts[item], &scheduler); }

size_t host_linear_id(void) { return item; }
size_t host_group_size(void) { return host_local_size(0) * host_local_size(1) * host_local_size(2); }

// Every work-item offers a value, and gets the sum, minimum or maximum of those from `first` up to `end`.
unsigned host_combine(unsigned offered, char op, size_t first, size_t end) {
    static unsigned values[MOST_ITEMS];
    unsigned result = op == '<' ? ~0u : 0;
    values[item] = offered;
    host_barrier();
    for (size_t i = first; i < end; i++)
        result = op == '+' ? result + values[i] : (values[i] < result) == (op == '<') ? values[i] : result;
    host_barrier();
    return result;
}

// The runs of the lines that count themselves, if any do. They follow the buffers.
static unsigned long runs[1 << 16], lines;

void host_line(unsigned number) {
    runs[number]++;
    if (number >= lines) lines = number + 1;
}

static void start(void) {
    work_item(buffers, locals);
    running--;
}

int main(int argc, char **argv) {
    alarm(60);
    for (int i = 0; i < 9; i++) (i < 3 ? offset : i < 6 ? global : local)[i % 3] = strtoull(argv[i + 1], NULL, 10);
    size_t bytes = fread(buffers, 1, sizeof buffers, stdin);
    for (group = 0; group < host_num_groups(0) * host_num_groups(1) * host_num_groups(2); group++) {
        size_t items = running = host_group_size();
        for (item = 0; item < items; item++) {
            getcontext(&contexts[item]);
            contexts[item].uc_stack = (stack_t){.ss_sp = stacks[item], .ss_size = STACK};
            contexts[item].uc_link = &scheduler;
            makecontext(&contexts[item], start, 0);
        }
        while (running == items)
            for (item = 0; item < items; item++) swapcontext(&scheduler, &contexts[item]);
        if (running) return fputs("not all of the group reaches a barrier\n", stderr), 1;
    }
    return fwrite(buffers, 1, bytes, stdout) != bytes || fwrite(runs, sizeof *runs, lines, stdout) != lines;
}
