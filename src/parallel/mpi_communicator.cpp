#include "parallel/mpi_communicator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "parallel/launch.hpp"
#include "parallel/mpi_funnel.hpp"

namespace rankfold {
namespace {

using namespace mpi;

std::vector<uint64_t> sizes_of(const std::vector<Bytes>& messages) {
  std::vector<uint64_t> sizes(messages.size());
  std::transform(messages.begin(), messages.end(), sizes.begin(),
                 [](const Bytes& message) { return message.size(); });
  return sizes;
}

/// From the start of MPI to its end.
class MpiRuntime {
 public:
  MpiRuntime() {
    int granted = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
    if (granted < MPI_THREAD_FUNNELED)
      throw std::runtime_error(
          "this MPI allows no threads in a process; use one that grants MPI_THREAD_FUNNELED");
  }
  MpiRuntime(const MpiRuntime&) = delete;

  ~MpiRuntime() {
    // mpirun kills the rest once one process exits with a status, so none leaves before the root has spoken.
    Requests requests(MPI_COMM_WORLD);
    MPI_Ibarrier(MPI_COMM_WORLD, requests.add());
    requests.wait();
    MPI_Finalize();
  }
};

class MpiCommunicator final : public Communicator {
 public:
  /// It works on a duplicate, so that its messages never meet those of the communicator's owner.
  explicit MpiCommunicator(MPI_Comm original, std::unique_ptr<MpiRuntime> runtime = nullptr)
      : runtime_(std::move(runtime)) {
    MPI_Comm_dup(original, &all_);
    MPI_Comm_set_errhandler(all_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(all_, &index_);
    MPI_Comm_size(all_, &count_);
    MPI_Comm_split_type(all_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host_);
  }
  MpiCommunicator(const MpiCommunicator&) = delete;

  ~MpiCommunicator() override {
    MPI_Comm_free(&host_);
    MPI_Comm_free(&all_);
  }

  std::unique_ptr<Communicator> of_this_host() override { return std::make_unique<MpiCommunicator>(host_); }
  [[nodiscard]] uint64_t received_bytes() const override { return received_bytes_; }

  [[nodiscard]] int index() const override { return index_; }
  [[nodiscard]] int count() const override { return count_; }
  void abort(int exit_status) override { MPI_Abort(all_, exit_status); }

  Bytes broadcast(Bytes message) override {
    Requests requests(all_);
    uint64_t size_bytes = message.size();
    MPI_Ibcast(&size_bytes, 1, MPI_UINT64_T, 0, all_, requests.add());
    requests.wait();
    message.resize(size_bytes);
    for (size_t done = 0; done < message.size(); done += piece_bytes) {
      MPI_Ibcast(message.data() + done, Requests::piece_size(message, done), MPI_BYTE, 0, all_,
                 requests.add());
    }
    requests.wait();
    return message;
  }

  std::vector<Bytes> gather(Bytes own) override {
    Requests requests(all_);
    const uint64_t size_bytes = own.size();
    std::vector<uint64_t> sizes(is_root() ? count_ : 0);
    MPI_Igather(&size_bytes, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, 0, all_, requests.add());
    requests.wait();
    std::vector<Bytes> all(sizes.size());
    received_bytes_ += is_root() ? std::accumulate(sizes.begin() + 1, sizes.end(), uint64_t{0}) : 0;
    if (is_root()) {
      all.front() = std::move(own);
      for (int process = 1; process < count_; ++process)
        requests.receive(all[process], sizes[process], process);
    } else {
      requests.send(own, 0);
    }
    requests.wait();
    return all;
  }

  Bytes scatter(std::vector<Bytes> from_root) override {
    Requests requests(all_);
    const std::vector<uint64_t> sizes = sizes_of(from_root);
    uint64_t size_bytes = 0;
    MPI_Iscatter(sizes.data(), 1, MPI_UINT64_T, &size_bytes, 1, MPI_UINT64_T, 0, all_, requests.add());
    requests.wait();
    Bytes own;
    if (is_root()) {
      own = std::move(from_root.front());
      for (int process = 1; process < count_; ++process) requests.send(from_root[process], process);
    } else {
      requests.receive(own, size_bytes, 0);
    }
    requests.wait();
    return own;
  }

  std::vector<Bytes> exchange(std::vector<Bytes> outgoing) override {
    std::vector<Bytes> incoming(count_);
    incoming[index_] = std::exchange(outgoing[index_], {});
    const std::vector<uint64_t> sizes = exchange_sizes(sizes_of(outgoing));
    Requests requests(all_);
    for (int process = 0; process < count_; ++process) {
      if (process == index_) continue;
      received_bytes_ += sizes[process];
      requests.receive(incoming[process], sizes[process], process);
      requests.send(outgoing[process], process);
    }
    requests.wait();
    return incoming;
  }

  bool is_true_anywhere(bool own) override {
    Requests requests(all_);
    int any = own ? 1 : 0;  // Some MPIs lack the type MPI_CXX_BOOL.
    MPI_Iallreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_LOR, all_, requests.add());
    requests.wait();
    return any != 0;
  }

  std::vector<Bytes> share_on_host(Bytes own) override {
    int neighbours = 0;
    MPI_Comm_size(host_, &neighbours);
    const auto size_bytes = static_cast<int>(own.size());
    Bytes joined(own.size() * neighbours, '\0');
    Requests requests(all_);
    MPI_Iallgather(own.data(), size_bytes, MPI_BYTE, joined.data(), size_bytes, MPI_BYTE, host_,
                   requests.add());
    requests.wait();
    std::vector<Bytes> all;
    for (size_t start = 0; start < joined.size(); start += own.size())
      all.push_back(joined.substr(start, own.size()));
    return all;
  }

  void funnel(FunctionRef<void(Post, Ask)> work, FunctionRef<void(Bytes&)> receive, Answer answer) override {
    if (is_root()) {
      received_bytes_ += collect(all_, work, receive, answer);
    } else {
      deliver(all_, work);
    }
    // Keeps a quick process's next funnel from running into this one.
    broadcast({});
  }

 private:
  /// Sizes of 0 are not sent, so that a round costs no message for each pair of processes. A process joins a
  /// barrier once its own were taken, and listens until all have: the NBX protocol of Hoefler and others.
  std::vector<uint64_t> exchange_sizes(const std::vector<uint64_t>& outgoing) {
    // A quick process may start the next round while this one still listens.
    size_tag_ = size_tag_ == even_size_tag ? odd_size_tag : even_size_tag;
    Requests requests(all_);
    for (int process = 0; process < count_; ++process) {
      if (outgoing[process] > 0)
        MPI_Issend(&outgoing[process], 1, MPI_UINT64_T, process, size_tag_, all_, requests.add());
    }
    std::vector<uint64_t> incoming(count_);
    const auto listen_until_done = [&] {
      for (int has_arrived = 1; has_arrived != 0;) {
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, size_tag_, all_, &has_arrived, &status);
        if (has_arrived != 0)
          MPI_Recv(&incoming[status.MPI_SOURCE], 1, MPI_UINT64_T, status.MPI_SOURCE, size_tag_, all_,
                   &status);
      }
      return requests.are_done();
    };
    poll_until(listen_until_done);
    MPI_Ibarrier(all_, requests.add());
    poll_until(listen_until_done);
    return incoming;
  }

  std::unique_ptr<MpiRuntime> runtime_;
  MPI_Comm all_ = MPI_COMM_NULL;
  uint64_t received_bytes_ = 0;
  int index_ = 0;
  int count_ = 1;
  MPI_Comm host_ = MPI_COMM_NULL;
  Tag size_tag_ = even_size_tag;
};

}  // namespace

std::unique_ptr<Communicator> processes_of(MPI_Comm communicator) {
  return std::make_unique<MpiCommunicator>(communicator);
}

std::unique_ptr<Communicator> join_launched_processes() {
  const Launch launch = launch_from_environment();
  if (launch.count == 1) return single_process();
  prefer_shared_memory_on_one_host();
  auto processes = std::make_unique<MpiCommunicator>(MPI_COMM_WORLD, std::make_unique<MpiRuntime>());
  if (launch.is_direct && launch.count > 1 && processes->count() == 1) {
    throw std::runtime_error(fmt::format(
        "the launcher started {} processes, but MPI sees one; use the launcher of the MPI that rankfold was "
        "built with; for srun, choose one of 'srun --mpi=list'",
        launch.count));
  }
  return processes;
}

}  // namespace rankfold
