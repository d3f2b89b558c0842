#include "measure/layout.h"

#include "base/text.h"

#include <assert.h>
#include <stdio.h>

Layout layout_of(const Buffer *buffer) {
    assert(buffer->rank <= MAX_RANK);
    Layout layout = {.type = buffer->type,
                     .role = buffer->role,
                     .rank = buffer->rank ? buffer->rank : 1,
                     .extents = {1},
                     .bytes = buffer_bytes(buffer)};
    snprintf(layout.name, sizeof layout.name, "%s", buffer->name);
    for (int dim = 0; dim < buffer->rank; dim++)
        layout.extents[dim] = buffer_extent(buffer, dim);
    layout.pitch = buffer->pitch ? buffer->pitch : layout.extents[layout.rank - 1];
    return layout;
}

static int64_t stored_extent(const Layout *layout, int dim) {
    return dim == layout->rank - 1 ? layout->pitch : layout->extents[dim];
}

int64_t layout_elements(const Layout *layout) {
    int64_t elements = 1;
    for (int dim = 0; dim < layout->rank; dim++)
        elements *= stored_extent(layout, dim);
    return elements;
}

int64_t layout_offset(const Layout *layout, const int64_t *index) {
    int64_t offset = 0;
    for (int dim = 0; dim < layout->rank; dim++)
        offset = offset * stored_extent(layout, dim) + index[dim];
    return offset;
}

void layout_index(int64_t *index, const Layout *layout, int64_t offset) {
    for (int dim = layout->rank - 1; dim >= 0; dim--) {
        index[dim] = offset % stored_extent(layout, dim);
        offset /= stored_extent(layout, dim);
    }
}

const char *layout_element_name(Arena *arena, const Layout *layout, const int64_t *index) {
    Text text = {.arena = arena};
    text_append(&text, layout->name);
    for (int dim = 0; dim < layout->rank; dim++)
        text_printf(&text, "%s%lld", dim ? ", " : "[", (long long)index[dim]);
    text_append(&text, "]");
    return text_string(&text);
}

Box layout_whole(const Layout *layout) {
    Box box = {0};
    for (int dim = 0; dim < layout->rank; dim++)
        box.hi[dim] = layout->extents[dim] - 1;
    return box;
}

int64_t box_volume(const Box *box, int rank) {
    int64_t volume = 1;
    for (int dim = 0; dim < rank; dim++)
        volume *= max_i64(box->hi[dim] - box->lo[dim] + 1, 0);
    return volume;
}

bool box_advance(int64_t *index, const Box *box, int dims) {
    for (int dim = dims - 1; dim >= 0; dim--) {
        if (++index[dim] <= box->hi[dim])
            return true;
        index[dim] = box->lo[dim];
    }
    return false;
}
