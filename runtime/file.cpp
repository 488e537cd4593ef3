#include "runtime/file.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <memory>
#include <system_error>

#include "runtime/error.h"
#include "runtime/read_watch.h"

namespace relay {
namespace {

/// A stream has no size to check beforehand, and some, such as /dev/zero, never end.
constexpr size_t kMaxStreamBytes = size_t{2} << 30;

/// Fits in a core's cache.
constexpr size_t kReadBytes = size_t{256} << 10;

using Progress = std::function<void(std::string_view)>;

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::string path_of_descriptor(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

std::string last_error() { return std::generic_category().message(errno); }

class InputFile {
 public:
  explicit InputFile(const std::string& path)
      : path_(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) fail_to_read();
  }
  ~InputFile() { close(descriptor_); }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  /// 0 for a stream, and for files such as those in /proc.
  size_t size() const {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0) fail_to_read();
    return S_ISREG(status.st_mode) ? static_cast<size_t>(status.st_size) : 0;
  }

  Ref<Storage> map(size_t bytes) const {
    void* data = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (data == MAP_FAILED) fail_to_read();
    const auto unmap = [](void* context) {
      const std::unique_ptr<iovec> mapping(static_cast<iovec*>(context));
      munmap(mapping->iov_base, mapping->iov_len);
    };
    return Storage::foreign(data, bytes, unmap, new iovec{data, bytes});
  }

  /// Gives fewer bytes if the file shrinks meanwhile.
  Ref<Storage> read_up_to(size_t bytes, const Progress& progress) const {
    Ref<Storage> storage = allocate_for(bytes);
    size_t done = 0;
    while (const size_t count = read_some(storage->data() + done, std::min(kReadBytes, bytes - done))) {
      done += count;
      if (progress) progress(as_text(*storage).substr(0, done));
    }
    return Storage::read_only(storage, done);
  }

  Ref<Storage> read_to_end(const Progress& progress) const {
    std::string contents;
    std::string chunk(size_t{64} << 10, '\0');
    while (const size_t count = read_some(chunk.data(), chunk.size())) {
      contents.append(chunk, 0, count);
      if (contents.size() > kMaxStreamBytes) fail("cannot read {}: a stream may hold at most 2 GiB", path_);
    }
    Ref<Storage> storage = allocate_for(contents.size());
    std::memcpy(storage->data(), contents.data(), contents.size());
    if (progress) progress(as_text(*storage));
    return Storage::read_only(storage, contents.size());
  }

 private:
  [[noreturn]] void fail_to_read() const { fail("cannot read {}: {}", path_, last_error()); }

  Ref<Storage> allocate_for(size_t bytes) const try {
    return Storage::allocate(bytes);
  } catch (const Error& error) {
    fail("cannot read {}: {}", path_, error.what());
  }

  size_t read_some(void* buffer, size_t bytes) const {
    while (true) {
      if (const ssize_t count = read(descriptor_, buffer, bytes); count >= 0) return count;
      if (errno != EINTR) fail_to_read();
    }
  }

  const std::string& path_;
  int descriptor_;
};

bool starts_with_any_case(std::string_view text, std::string_view prefix) {
  return text.size() >= prefix.size() && strncasecmp(text.data(), prefix.data(), prefix.size()) == 0;
}

bool is_html(std::string_view contents) {
  if (contents.starts_with("\xEF\xBB\xBF")) contents.remove_prefix(3);
  contents.remove_prefix(std::min(contents.size(), contents.find_first_not_of(" \t\r\n")));
  return starts_with_any_case(contents, "<!doctype html") || starts_with_any_case(contents, "<html");
}

/// torch.save writes a zip archive that starts with FOLDER/data.pkl; before 1.6 it pickled a magic number.
/// TorchScript archives and pickles of other protocols differ in detail, hence the searches.
bool is_pytorch_checkpoint(std::string_view contents) {
  if (contents.starts_with("PK\3\4")) {
    constexpr size_t kWindow = size_t{64} << 10;
    const std::string_view directory = contents.substr(contents.size() - std::min(contents.size(), kWindow));
    return contents.substr(0, 512).find("/data.pkl") != std::string_view::npos ||
           directory.find("/data.pkl") != std::string_view::npos;
  }
  return contents.starts_with('\x80') &&
         contents.substr(0, 32).find("\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") != std::string_view::npos;
}

/// The process's descriptor that the path names, or -1.
int descriptor_named(std::string_view path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  const size_t name = path.rfind('/') + 1;
  if (path.substr(0, name) != "/dev/fd/" && path.substr(0, name) != "/proc/self/fd/") return -1;
  const char* const end = path.data() + path.size();
  int number = -1;
  return std::from_chars(path.data() + name, end, number).ptr == end ? number : -1;
}

/// "a PNG image" and the like, or nothing.
std::string_view media_kind(std::string_view contents) {
  struct Signature {
    std::string_view start;
    std::string_view at_eight;  // RIFF's kinds differ there.
    std::string_view kind;
  };
  static constexpr Signature kSignatures[] = {
      {"\x89PNG\r\n", "", "a PNG image"},   {"\xFF\xD8\xFF", "", "a JPEG image"},
      {"GIF87a", "", "a GIF image"},        {"GIF89a", "", "a GIF image"},
      {"RIFF", "WEBP", "a WebP image"},     {"RIFF", "WAVE", "a WAV sound file"},
      {"fLaC", "", "a FLAC sound file"},    {"OggS", "", "an Ogg sound file"},
      {"ID3\x03", "", "an MP3 sound file"}, {"ID3\x04", "", "an MP3 sound file"}};
  // A .safetensors file starts with its header's length, which may spell any of these.
  if (contents.size() < 12 || contents.substr(4, 5) == std::string_view("\0\0\0\0{", 5)) return {};
  for (const auto& [start, at_eight, kind] : kSignatures) {
    if (contents.starts_with(start) && contents.substr(8).starts_with(at_eight)) return kind;
  }
  return {};
}

}  // namespace

Ref<Storage> load_bytes(const std::string& path, const Progress& progress) {
  const InputFile file(path);
  const size_t bytes = file.size();
  Ref<Storage> contents = bytes != 0 ? file.read_up_to(bytes, progress) : file.read_to_end(progress);
  ReadWatch::report(path, as_text(*contents));
  return contents;
}

Ref<Storage> map_unguarded(const std::string& path) {
  const InputFile file(path);
  const size_t bytes = file.size();
  return bytes != 0 ? file.map(bytes) : file.read_to_end({});
}

std::string read_file(const std::string& path) { return std::string(as_text(*load_bytes(path))); }

bool has_extension(std::string_view path, std::string_view extension) {
  return path.size() >= extension.size() &&
         starts_with_any_case(path.substr(path.size() - extension.size()), extension);
}

void refuse_mistaken_file(std::string_view path, std::string_view contents) {
  if (contents.starts_with("version https://git-lfs.")) {
    fail("{} is a Git LFS pointer, not the file that it stands for\n  run `git lfs pull` to fetch the file",
         path);
  }
  if (is_html(contents)) {
    fail("{} is an HTML page\n  a link to a page about the file was saved; download the raw file instead",
         path);
  }
  if (is_pytorch_checkpoint(contents)) {
    fail(
        "{} is a PyTorch checkpoint\n  export a model with torch.onnx.export, or save tensors as "
        ".safetensors or .npz",
        path);
  }
  if (const std::string_view media = media_kind(contents); !media.empty()) {
    fail("{} is {}\n  models take tensors: decode it as the model expects, and save that with numpy.save",
         path, media);
  }
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (const int named = descriptor_named(path_); named >= 0 || (exists && !S_ISREG(old.st_mode))) {
    // Opening a descriptor's file again would not move its position, so its next writer would overwrite this.
    descriptor_ =
        named >= 0 ? fcntl(named, F_DUPFD_CLOEXEC, 0) : open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (descriptor_ < 0) fail_to_write();
    return;
  }
  if (path_.empty()) fail_to_write();
  destination_ = path_;
  if (exists) {
    const std::unique_ptr<char, decltype(&std::free)> real(realpath(path_.c_str(), nullptr), &std::free);
    if (!real || access(real.get(), W_OK) != 0) fail_to_write();
    destination_ = real.get();
  }
  // A rename is atomic only within one file system, so the new file is made beside its destination. Where
  // the system allows, it has no name until it is whole, so that not even SIGKILL leaves it behind.
  descriptor_ = open((folder_of(destination_) + ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  if (descriptor_ >= 0 && access(path_of_descriptor(descriptor_).c_str(), F_OK) != 0)
    close(std::exchange(descriptor_, -1));
  if (descriptor_ < 0) {
    name_temporary([this](const char* name) {
      descriptor_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      return descriptor_ >= 0;
    });
  }
  if (exists) fchmod(descriptor_, old.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void OutputFile::name_temporary(const std::function<bool(const char* name)>& create) {
  static std::atomic<unsigned> serial = 0;
  while (true) {
    temporary_.emplace(fmt::format("{}.relay-{}-{}.tmp", folder_of(destination_), getpid(), serial++));
    if (create(temporary_->path())) return;
    temporary_->disown();
    if (errno != EEXIST) fail_to_write();
  }
}

void OutputFile::write(const void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = ::write(descriptor_, static_cast<const char*>(data) + done, bytes - done);
    if (count < 0 && errno != EINTR) fail_to_write();
    if (count > 0) done += count;
  }
}

void OutputFile::commit() {
  if (!destination_.empty() && !temporary_) {
    const std::string unnamed = path_of_descriptor(descriptor_);
    name_temporary([&](const char* name) {
      return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (close(std::exchange(descriptor_, -1)) != 0) fail_to_write();
  if (!temporary_) return;
  if (rename(temporary_->path(), destination_.c_str()) != 0) fail_to_write();
  temporary_->disown();
  temporary_.reset();
}

void OutputFile::fail_to_write() const { fail("cannot write {}: {}", path_, last_error()); }

void write_file(const std::string& path, std::string_view contents) {
  OutputFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace relay
