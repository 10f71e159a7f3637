#include "server/http/compression.h"

#define ZLIB_CONST
#include <zlib.h>

#include "server/core/text.h"

namespace pliant::server {
namespace {

constexpr size_t kSmallestCompressed = 1024;
constexpr size_t kZlibPiece = 1 << 16;
constexpr int kGzipHeader = 16, kEitherHeader = 32, kMemoryLevel = 8;

// Calls `step` once, which moves bytes from the front of `input` to the end of `output`.
template <typename Step>
int pump(z_stream& stream, std::string_view& input, std::string& output, Step step) {
  const size_t given = std::min(input.size(), kZlibPiece), before = output.size();
  output.resize(before + kZlibPiece);
  stream.next_in = reinterpret_cast<const Bytef*>(std::to_address(input.begin()));
  stream.avail_in = given;
  stream.next_out = reinterpret_cast<Bytef*>(output.data() + before);
  stream.avail_out = kZlibPiece;
  const int result = step();
  input.remove_prefix(given - stream.avail_in);
  output.resize(output.size() - stream.avail_out);
  if (result == Z_MEM_ERROR) throw std::bad_alloc();
  return result;
}

std::string deflated(const HttpResponse& response, Coding coding) {
  z_stream stream{};
  const int window = MAX_WBITS + (coding == Coding::gzip ? kGzipHeader : 0);
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window, kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, deflateEnd);
  std::string output;
  const auto add = [&](std::string_view part) {
    while (!part.empty()) pump(stream, part, output, [&] { return deflate(&stream, Z_NO_FLUSH); });
  };
  add(response.text);
  for (const SharedBytes& attachment : response.attachments) add(attachment.view);
  for (std::string_view none; pump(stream, none, output, [&] { return deflate(&stream, Z_FINISH); }) == Z_OK;) {
  }
  return output;
}

}  // namespace

std::optional<Coding> coding_named(std::string_view name) {
  if (equals_in_any_case(name, "gzip") || equals_in_any_case(name, "x-gzip")) return Coding::gzip;
  if (equals_in_any_case(name, "deflate")) return Coding::deflate;
  return equals_in_any_case(name, "identity") ? std::optional(Coding::identity) : std::nullopt;
}

std::string inflated(std::string_view bytes, int64_t limit) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, inflateEnd);
  for (std::string output;;) {
    const int result = pump(stream, bytes, output, [&] { return inflate(&stream, Z_NO_FLUSH); });
    if (std::ssize(output) > limit)
      throw Refusal(Status::too_large, "once it is inflated, the body is past the limit of {} bytes (--max-body)",
                    limit);
    if (result == Z_STREAM_END && bytes.empty()) return output;
    if (result == Z_STREAM_END)
      throw Refusal(Status::bad_request, "the body has {} bytes after its compressed data", bytes.size());
    if (result != Z_OK)
      throw Refusal(Status::bad_request, "the body cannot be inflated: {}",
                    stream.msg ? stream.msg : "it is cut short");
  }
}

void compress_if_wanted(HttpResponse& response, std::string_view accepted) {
  // HTTP libraries list all the codings that they know, unasked. Binary tensors shrink too little for that.
  if (!response.attachments.empty() && accepted.find(',') != accepted.npos) return;
  while (!accepted.empty() && response.size() >= kSmallestCompressed) {
    std::string_view weight = take_item(accepted, ',');
    const Coding coding = coding_named(take_item(weight, ';')).value_or(Coding::identity);
    const bool is_declined = !weight.empty() && weight.find_first_of("123456789") == weight.npos;
    if (coding == Coding::identity || is_declined) continue;
    response.text = deflated(response, coding);
    response.attachments.clear();
    return response.add_header("Content-Encoding", coding == Coding::gzip ? "gzip" : "deflate");
  }
}

}  // namespace pliant::server
