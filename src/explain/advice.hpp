#pragma once

#include <string_view>

/// Every sentence of advice on a slow job. docs/advice.md gives each one's premise, and how it was tested.
namespace rankfold::advice {

using Sentence = std::string_view;

constexpr Sentence none;

// Computing.
constexpr Sentence other_device =
    "Run the same work on another device or host: if that is quick, look at this one's clock, temperature "
    "and other load.";
constexpr Sentence data_or_device =
    "Check whether this rank has more data than its peers. If it has not, run the same work on another "
    "device.";
constexpr Sentence even_batches =
    "Give every rank the same work in a step: batch by tokens, or group sequences by length.";
constexpr Sentence even_batches_or_experts =
    "Share the work out evenly: pack sequences by their cost, or balance the routing to experts.";
constexpr Sentence batches_or_cores =
    "Check whether the ranks' batches differ within a step. If they do, pack sequences by their cost, or "
    "balance the routing to experts. If not, look for other load on their cores or devices.";
constexpr Sentence move_layers = "Change the split of layers: move some from this stage to the others.";
constexpr Sentence share_work = "Share that work among all ranks, or do it in the background.";

// Calls.
constexpr Sentence no_sync =
    "Run all but the last backward pass of a step under no_sync(), as accelerate's accumulate() does.";
constexpr Sentence no_sharded_sync =
    "Turn FSDP's reduction off for all but the last backward pass, with set_requires_gradient_sync(False) or "
    "no_sync(), "
    "if whole gradients fit in memory.";
constexpr Sentence keep_weights = "Set FSDP's reshard_after_forward=False, if whole weights fit in memory.";
constexpr Sentence prefetch =
    "Let FSDP gather a layer ahead, with set_modules_to_forward_prefetch() or forward_prefetch=True.";
constexpr Sentence larger_buckets = "Raise DistributedDataParallel's bucket_cap_mb to its default of 25.";
constexpr Sentence stack_scalars = "Stack the numbers into one tensor, and send that in one call.";
constexpr Sentence pad_transfers = "Pad the tensors, so that each rank's share is a multiple of 512 bytes.";
constexpr Sentence check_port =
    "Check that rank's port and its switch for dropped packets, and HCCL_RDMA_TC and HCCL_RDMA_SL.";
constexpr Sentence measure_link =
    "Measure the bandwidth between these ranks alone, and check the cables and switch ports on that path.";
constexpr Sentence check_adapter = "Check the width, speed and error counters of the adapter and its port.";

// The host.
constexpr Sentence start_workers =
    "Set the DataLoader's num_workers above 0, so that the next batch is prepared during this step.";
constexpr Sentence more_workers = "Raise the DataLoader's num_workers.";
constexpr Sentence load_ahead = "Prepare the next batch during this step, in another thread or process.";
constexpr Sentence compare_storage = "Compare this rank's data and storage with its peers'.";
constexpr Sentence dynamic_shapes =
    "Pass dynamic=True to torch.compile, or pad the inputs to one shape. TORCH_LOGS=recompiles says what "
    "changed.";
constexpr Sentence compile_early =
    "Compile before the steps that count, and pad inputs to a few shapes so that nothing is compiled again.";
constexpr Sentence take_code_out = "Take that code out of the step, or run it less often.";
constexpr Sentence keep_on_device =
    "Keep the data on the device, or copy it from pinned memory on a stream of its own, a step ahead.";
constexpr Sentence collect_together =
    "Turn automatic collection off with gc.disable(), and collect on all ranks in the same step, seldom.";
constexpr Sentence save_in_background = "Save in the background, with each rank writing its own shard.";
constexpr Sentence block_less =
    "Take the blocking call, such as .item() or a copy to the host, out of the step, or make it only every "
    "so many steps.";
constexpr Sentence reuse_buffers =
    "Reuse buffers: keep shapes fixed, and do not empty the allocator's cache within a step.";
constexpr Sentence launch_less = "Launch fewer, larger kernels: capture the step as a graph, or compile it.";
constexpr Sentence fuse_kernels = "Most kernels run in graphs already, so fuse them into fewer.";
constexpr Sentence check_binding =
    "Its peers make the same calls sooner: check its CPU binding, and other load on its host.";

// The capture.
constexpr Sentence record_stacks =
    "Record Python's frames, as with_stack=True does, to see which code that is.";
constexpr Sentence record_host =
    "Record the host's operators and Python frames too, to see what it does meanwhile.";
constexpr Sentence skip_warm_up =
    "This looks like warm-up: let the profiler skip more steps before it records.";
constexpr Sentence profile_more = "Profile more ranks, to tell transfers from waiting for a slow one.";
constexpr Sentence record_peers =
    "Use a profiler that records each message's peer or group, to tell transfers from waiting.";

// Servers.
struct ByEngine {
  Sentence vllm;
  Sentence sglang;
};
constexpr Sentence vllm_scheduling =
    "Turn --async-scheduling on, so that the next batch is prepared during this step.";
constexpr Sentence sglang_scheduling =
    "Leave --disable-overlap-schedule out, so that the next batch is prepared during this step.";
constexpr ByEngine overlap_scheduling{vllm_scheduling, sglang_scheduling};
constexpr Sentence vllm_graphs = "Leave --enforce-eager out, so that decodes replay a graph.";
constexpr Sentence sglang_graphs = "Leave --disable-cuda-graph out, so that decodes replay a graph.";
constexpr ByEngine use_graphs{vllm_graphs, sglang_graphs};
constexpr Sentence vllm_larger_graphs = "Raise --max-cudagraph-capture-size to the largest batch.";
constexpr Sentence sglang_larger_graphs = "Raise --cuda-graph-max-bs to the largest batch.";
constexpr ByEngine larger_graphs{vllm_larger_graphs, sglang_larger_graphs};
constexpr Sentence find_eager_requests =
    "Batches of that size do replay graphs, so see what the requests of these steps have in common.";
constexpr Sentence balance_experts = "Let the engine move and copy its busiest experts, with --enable-eplb.";
constexpr Sentence route_by_load = "Have the router send each request to the replica that has the fewest.";
constexpr Sentence compare_replica =
    "Check that this replica has the settings of the others. If it has, look at its devices' clocks and "
    "temperature.";

// MPI programs.
constexpr Sentence check_node = "Look at the node: the binding to cores, the clock, and other processes.";
constexpr Sentence work_or_node =
    "Check whether the work is shared evenly. If it is, look at the node: the binding to cores, the clock, "
    "and other "
    "processes.";
constexpr Sentence even_domain = "Make the parts of the domain equal in work.";
constexpr Sentence balance_load =
    "Balance the load as it changes. Ranks that compete for cores look the same, and `rankfold probe` tells "
    "which it is.";
constexpr Sentence resize_role = "Give this role more of the ranks, or move some of its work to the others.";
constexpr Sentence move_work = "Move work from this stage to the others.";
constexpr Sentence smaller_pieces =
    "Pass the work on in smaller pieces, so that the next rank can begin sooner.";
constexpr Sentence combine_values = "Reduce or send several values in one call.";
constexpr Sentence overlap_calls =
    "Overlap them with non-blocking calls, or give each rank more work for each byte. Ranks that compete for "
    "cores also "
    "seem to transfer slowly.";
constexpr Sentence check_cores_and_network =
    "See with `rankfold probe` whether each rank had a core to itself. If it had, look for other traffic on "
    "the network.";
constexpr Sentence fewer_files =
    "Read and write less often, in larger pieces, or with MPI's collective or non-blocking calls.";
constexpr Sentence record_functions =
    "The trace does not show why: record the program's functions, and see with `rankfold probe` whether the "
    "ranks had "
    "their cores.";

}  // namespace rankfold::advice
