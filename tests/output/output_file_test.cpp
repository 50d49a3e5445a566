#include "output/output_file.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include "scratch_path.hpp"

namespace rankfold {
namespace {

TEST(OutputFile, KeepsNoSpaceBeyondItsEnd) {
  constexpr int64_t mebibyte = 1 << 20;
  const ScratchPath scratch;
  OutputFile file(scratch.path);
  for (char letter = 'a'; letter <= 't'; ++letter) file.append(std::string(mebibyte, letter));
  file.finish();

  struct stat status {};
  ASSERT_EQ(::stat(scratch.path.c_str(), &status), 0);
  EXPECT_EQ(status.st_size, 20 * mebibyte);
  EXPECT_LE(status.st_blocks * 512, 21 * mebibyte);
  std::string seam(2, ' ');
  ASSERT_EQ(file.read_at(19 * mebibyte - 1, seam), 2U);
  EXPECT_EQ(seam, "st");
}

}  // namespace
}  // namespace rankfold
