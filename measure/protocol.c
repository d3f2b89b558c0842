#include "measure/protocol.h"

#include "workload/workload.h"

void protocol_send_problem(Channel *channel, Arena *arena, const Problem *problem) {
    channel_send_text(channel, problem->definition);
    channel_send_text(channel, problem_shape(arena, problem));
}

ProblemText protocol_receive_problem(Channel *channel, Arena *arena) {
    ProblemText text;
    text.definition = channel_receive_bytes(channel, arena).data;
    text.shape = channel_receive_bytes(channel, arena).data;
    return text;
}

void protocol_send_executable(Channel *channel, const Executable *executable) {
    channel_send(channel, executable->cubin.data, executable->cubin.size);
    channel_send_text(channel, executable->ptx);
    CHANNEL_SEND_ARRAY(channel, executable->tensors, executable->tensor_count);
    CHANNEL_SEND_ARRAY(channel, executable->launches, executable->launch_count);
}

Executable protocol_receive_executable(Channel *channel, Arena *arena) {
    Executable executable = {.cubin = channel_receive_bytes(channel, arena)};
    executable.ptx = channel_receive_bytes(channel, arena).data;
    CHANNEL_RECEIVE_ARRAY(channel, arena, executable.tensors, executable.tensor_count);
    CHANNEL_RECEIVE_ARRAY(channel, arena, executable.launches, executable.launch_count);
    return executable;
}

void protocol_send_plan(Channel *channel, const CheckPlan *plan) {
    channel_send(channel, &plan->settings, sizeof plan->settings);
    CHANNEL_SEND_ARRAY(channel, plan->regions.items, plan->regions.count);
    CHANNEL_SEND_ARRAY(channel, plan->blocks.items, plan->blocks.count);
    CHANNEL_SEND_ARRAY(channel, plan->launches.items, plan->launches.count);
}

CheckPlan protocol_receive_plan(Channel *channel, Arena *arena) {
    CheckPlan plan = {0};
    channel_receive(channel, &plan.settings, sizeof plan.settings);
    CHANNEL_RECEIVE_ARRAY(channel, arena, plan.regions.items, plan.regions.count);
    CHANNEL_RECEIVE_ARRAY(channel, arena, plan.blocks.items, plan.blocks.count);
    CHANNEL_RECEIVE_ARRAY(channel, arena, plan.launches.items, plan.launches.count);
    return plan;
}
