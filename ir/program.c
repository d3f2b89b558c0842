#include "ir/program.h"

// Legalization views a tensor as another type, under the very same name.
int program_tensor_index(const Program *program, const Buffer *tensor) {
    for (int i = 0; i < program->tensors.count; i++)
        if (tensor->scope == SCOPE_GLOBAL && program->tensors.items[i]->name == tensor->name)
            return i;
    return -1;
}

const SharedPlace *kernel_shared_place(const Kernel *kernel, const Buffer *buffer) {
    for (int i = 0; i < kernel->shared.count; i++)
        if (kernel->shared.items[i].buffer == buffer)
            return &kernel->shared.items[i];
    return NULL;
}
