#include "runtime/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "tests/runtime/helpers.h"

namespace relay::test {
namespace {

using testing::HasSubstr;
namespace fs = std::filesystem;

auto count_files(const TemporaryFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

TEST(Files, ThatCannotBeReadAreNamedWithTheCause) {
  const TemporaryFolder folder;
  EXPECT_THAT(error_from([&] { read_file(folder.path("absent")); }), HasSubstr("absent: No such file"));
  EXPECT_THAT(error_from([&] { read_file(folder.path()); }), HasSubstr("Is a directory"));
  EXPECT_EQ(read_file(folder.write("empty", "")), "");
}

TEST(Files, MayBePipes) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  write_file("/dev/fd/" + std::to_string(ends[1]), "through");
  close(ends[1]);
  EXPECT_EQ(read_file("/dev/fd/" + std::to_string(ends[0])), "through");
  close(ends[0]);
}

TEST(OutputFiles, ThatNameADescriptorMoveItsPosition) {
  const TemporaryFolder folder;
  const int descriptor = open(folder.write("log", "").c_str(), O_WRONLY);
  write_file("/dev/fd/" + std::to_string(descriptor), "one ");
  EXPECT_EQ(write(descriptor, "two", 3), 3);
  close(descriptor);
  EXPECT_EQ(read_file(folder.path("log")), "one two");
}

TEST(OutputFiles, ChangeNothingUntilCommitted) {
  const TemporaryFolder folder;
  const std::string path = folder.write("résultat 1", "old");
  OutputFile(path).write("new");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(count_files(folder), 1);
}

TEST(OutputFiles, LeaveNothingWhenASignalEndsTheWriteInAChildProcess) {
  const TemporaryFolder folder;
  const std::string path = folder.write("model", "old");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const auto write_until_signalled = [&] {
      std::signal(signal, SIG_DFL);
      OutputFile file(path);
      file.write("new");
      // As on a file system whose files must have names.
      const TemporaryName named(folder.write("named", "half"));
      std::raise(signal);
    };
    EXPECT_EXIT(write_until_signalled(), testing::KilledBySignal(signal), "");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
    EXPECT_EQ(read_file(path), "old");
  }
}

TEST(OutputFiles, LeaveTheHostsSignalHandlersAsTheyWere) {
  const TemporaryFolder folder;
  const auto interrupt = std::signal(SIGINT, SIG_IGN);
  const auto terminate = std::signal(SIGTERM, SIG_DFL);
  {
    const TemporaryName named(folder.write("named", "half"));
    std::raise(SIGINT);
    EXPECT_EQ(read_file(named.path()), "half");
  }
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_EQ(std::signal(SIGINT, interrupt), SIG_IGN);
  EXPECT_EQ(std::signal(SIGTERM, terminate), SIG_DFL);
}

TEST(OutputFiles, LeaveTheOldFileWhenTheDiskIsFull) {
  const TemporaryFolder folder;
  const std::string path = folder.write("out", "old");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string message = error_from([&] { write_file(path, std::string(1000, 'x')); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(message, HasSubstr("cannot write " + path));
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(count_files(folder), 1);
}

TEST(OutputFiles, KeepLinksAndPermissions) {
  const TemporaryFolder folder;
  const std::string target = folder.write("target", "old");
  const fs::perms only_owner = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(target, only_owner);
  fs::create_symlink(target, folder.path("link"));
  folder.write("link", "new");
  EXPECT_EQ(read_file(target), "new");
  EXPECT_EQ(fs::status(target).permissions(), only_owner);
}

TEST(MistakenFiles, AreNamedForWhatTheyAre) {
  const auto verdict = [](const std::string& contents) {
    return error_from([&] { refuse_mistaken_file("m", contents); });
  };
  EXPECT_THAT(verdict("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"),
              HasSubstr("Git LFS pointer"));
  EXPECT_THAT(verdict("\n<!DOCTYPE html>\n<html>"), HasSubstr("HTML page"));
  EXPECT_THAT(verdict("PK\3\4" + std::string(26, '\0') + "model/data.pkl"), HasSubstr("PyTorch checkpoint"));
  EXPECT_THAT(verdict("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."),
              HasSubstr("PyTorch checkpoint"));
  EXPECT_EQ(verdict("PK\3\4" + std::string(26, '\0') + "data.npy"), "(no error)");
  EXPECT_EQ(verdict("def @main() { 1 } // <html>"), "(no error)");
}

}  // namespace
}  // namespace relay::test
