#include "serialize/blob.h"

#include "serialize/shared_copy.h"

namespace pliant {

std::string Blob::start() const {
  return file_ ? file_->start() : std::string(bytes_.view.substr(0, InputFile::kStartBytes));
}

SharedBytes Blob::read(size_t offset, size_t count) const {
  return file_ ? file_->read(offset, count) : SharedBytes{bytes_.view.substr(offset, count), bytes_.owner};
}

void Blob::scan(const std::function<void(std::string_view)>& look) const {
  if (file_) return file_->scan(look);
  look(bytes_.view);
}

SharedBytes Blob::keep() const { return file_ ? shared_copy(*file_) : bytes_; }

}  // namespace pliant
