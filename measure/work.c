#include "measure/work.h"

enum { ELEMENT_WORK = 16 }; // Indexing, loading and storing an element, in multiply-adds.

double problem_work(const Problem *problem) {
    double work = 0;
    for (int i = 0; i < problem->definitions.count; i++) {
        const Definition *definition = &problem->definitions.items[i];
        double terms = 1;
        for (int dim = 0; dim < definition->reduce_rank; dim++)
            terms *= (double)definition->reduce_extents[dim]->hi;
        work += (double)buffer_elements(definition->buffer) * (terms + ELEMENT_WORK);
    }
    return work;
}
