// Chooses the values that make a problem's faults show, from its structure alone.
#ifndef TUNE_WORKLOAD_INPUT_PLAN_H
#define TUNE_WORKLOAD_INPUT_PLAN_H

#include "workload/problem.h"

/// An input's elements are whole numbers from 1 to `amplitude`, of either sign, times 2^exponent.
typedef struct {
    int amplitude, exponent;
    bool positive;
    double density;       // The share of elements that are not zero.
    int64_t spike_period; // If not 0, one element in this many is several times as large.
} InputPlan;

/// One for each of Problem.parameters.
const InputPlan *input_plans(Arena *arena, const Problem *problem);

#endif
