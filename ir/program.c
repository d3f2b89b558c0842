#include "ir/program.h"

int program_tensor_index(const Program *program, const Buffer *tensor) {
    for (int i = 0; i < program->tensors.count; i++)
        if (program->tensors.items[i] == tensor)
            return i;
    return -1;
}

const SharedPlace *kernel_shared_place(const Kernel *kernel, const Buffer *buffer) {
    for (int i = 0; i < kernel->shared.count; i++)
        if (kernel->shared.items[i].buffer == buffer)
            return &kernel->shared.items[i];
    return NULL;
}
