// Passes a sound file through a model in blocks of 64 samples, as an audio callback would, and says how the slowest
// block compares with the time that it has.
//
//   pliant compile amplifier.onnx --stateful -o amplifier.pliant
//   stream_wav amplifier.pliant guitar.wav amplified.wav
//
// The model takes and gives one channel of f32 samples. Each channel of the file gets a stream of its own.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <pliant.hpp>
#include <sndfile.hh>

namespace {

constexpr int64_t kBlock = 64;

using Samples = std::vector<float>;
using Microseconds = std::chrono::duration<double, std::micro>;

// One channel of the file on its way through the model.
class Channel {
 public:
  // All that allocates happens here, before the sound starts.
  Channel(const pliant::Model& model, Samples samples) : stream_(model), input_(std::move(samples)) {
    const std::vector<pliant::Port> inputs = stream_.inputs();
    if (inputs.empty() || !inputs[0].shape || stream_.outputs().empty())
      throw std::runtime_error("expected a model that takes samples and gives samples");
    find_time_axis(inputs[0]);
    const Samples silence(kBlock);
    stream_.prepare({block_of(silence.data(), kBlock)});
    output_.assign(input_.size(), 0);  // This touches its pages, so that no block waits for them.
    output_.clear();
  }

  // This is what an audio callback does.
  void process(int64_t start, int64_t count) { keep(stream_.run({block_of(&input_[start], count)})[0]); }

  // A model that looks ahead still owes the last samples.
  const Samples& finish() {
    keep(stream_.flush()[0]);
    return output_;
  }

  const pliant::Stream& stream() const { return stream_; }

 private:
  // It is the last axis that is free and not called a batch, as in [batch, 1, samples] and [samples, batch, 1].
  void find_time_axis(const pliant::Port& input) {
    shape_.assign(input.shape->size(), 1);
    time_axis_ = shape_.size();
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const auto& [size, name] = (*input.shape)[axis];
      if (size < 0 && name.find("batch") == std::string::npos) time_axis_ = axis;
    }
    if (time_axis_ == shape_.size())
      throw std::runtime_error("expected input \"" + input.name + "\" to have an axis of any length for the samples");
  }

  DLTensor block_of(const float* samples, int64_t count) {
    shape_[time_axis_] = count;
    const auto rank = static_cast<int32_t>(shape_.size());
    return {const_cast<float*>(samples), {kDLCPU, 0}, rank, pliant::dtype_of<float>(), shape_.data(), nullptr, 0};
  }

  void keep(const pliant::TensorView& block) {
    if (block.size() > 0) output_.insert(output_.end(), block.data<float>(), block.data<float>() + block.size());
  }

  pliant::Stream stream_;
  Samples input_, output_;
  std::vector<int64_t> shape_;
  size_t time_axis_ = 0;
};

void check_file(const SndfileHandle& file, const std::string& path) {
  if (file.error() != SF_ERR_NO_ERROR) throw std::runtime_error(path + ": " + file.strError());
}

std::vector<Samples> read_channels(SndfileHandle& file) {
  std::vector<Samples> channels(file.channels());
  Samples frame(channels.size());
  while (file.readf(frame.data(), 1) == 1)
    for (size_t i = 0; i < frame.size(); ++i) channels[i].push_back(frame[i]);
  return channels;
}

void write_channels(const std::string& path, const SndfileHandle& like, const std::vector<Samples>& channels) {
  SndfileHandle file(path, SFM_WRITE, like.format(), like.channels(), like.samplerate());
  check_file(file, path);
  file.command(SFC_SET_CLIPPING, nullptr, SF_TRUE);  // Otherwise a loud integer sample wraps around.
  Samples frames;
  for (size_t i = 0; i < channels[0].size(); ++i)
    for (const Samples& channel : channels) frames.push_back(channel.at(i));
  file.write(frames.data(), static_cast<sf_count_t>(frames.size()));
  check_file(file, path);
}

// This leaves out the pauses in which the system runs other programs, which an audio thread's priority would prevent.
Microseconds processor_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void stream_file(const std::string& model_path, const std::string& from, const std::string& to) {
  const pliant::Model model(model_path);
  SndfileHandle file(from);
  check_file(file, from);
  std::vector<Samples> sound = read_channels(file);
  const auto length = static_cast<int64_t>(sound[0].size());
  if (length == 0) throw std::runtime_error(from + ": expected some samples, found none");
  std::vector<Channel> channels;
  channels.reserve(sound.size());
  for (Samples& samples : sound) channels.emplace_back(model, std::move(samples));

  std::vector<Microseconds> times((length + kBlock - 1) / kBlock);
  Microseconds busiest{};
  for (int64_t start = 0; start < length; start += kBlock) {
    const Microseconds used = processor_time();
    const auto before = std::chrono::steady_clock::now();
    for (Channel& channel : channels) channel.process(start, std::min(kBlock, length - start));
    times[start / kBlock] = std::chrono::steady_clock::now() - before;
    busiest = std::max(busiest, processor_time() - used);
  }

  for (size_t i = 0; i < channels.size(); ++i) sound[i] = channels[i].finish();
  write_channels(to, file, sound);

  std::sort(times.begin(), times.end());
  const Microseconds budget = std::chrono::duration<double>(static_cast<double>(kBlock) / file.samplerate());
  const pliant::Stream& stream = channels[0].stream();
  std::printf("%zu blocks of %ld samples, %zu channel(s) at %d Hz\n", times.size(), kBlock, channels.size(),
              file.samplerate());
  std::printf("a delay of %ld samples, and %ld late allocations\n", stream.delay(), stream.late_allocations());
  std::printf("median block: %.1f us\n", times[times.size() / 2].count());
  std::printf("worst block: %.1f us, which is %.1f%% of its budget of %.1f us\n", times.back().count(),
              100 * times.back() / budget, budget.count());
  std::printf("most processor time for a block: %.1f us\n", busiest.count());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: stream_wav MODEL.pliant INPUT.wav OUTPUT.wav\n", stderr);
    return 2;
  }
  try {
    stream_file(argv[1], argv[2], argv[3]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
