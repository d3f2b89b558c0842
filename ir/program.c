#include "ir/program.h"

#include "ir/index.h"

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

Launch kernel_launch_at(const Kernel *kernel, const int64_t *sizes) {
    const LaunchExtents *extents = &kernel->extents;
    Launch launch = kernel->launch;
    for (int i = 0; i < launch.size_count; i++)
        launch.sizes[i] = sizes[i];
    for (int axis = 0; axis < 3; axis++)
        launch.grid[axis] = index_at_sizes(extents->grid[axis], sizes);
    launch.persistent_items = index_at_sizes(extents->persistent_items, sizes);
    for (int i = 0; i < launch.map_count; i++) {
        TensorMap *map = &launch.maps[i];
        for (int dim = 0; dim < map->rank; dim++)
            map->extents[dim] = index_at_sizes(extents->maps[i].extents[dim], sizes);
        for (int dim = 0; dim + 1 < map->rank; dim++)
            map->stride_bytes[dim] = index_at_sizes(extents->maps[i].stride_bytes[dim], sizes);
    }
    return launch;
}
