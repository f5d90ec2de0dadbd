#include "minifier/case/secrets.h"

#include "minifier/emit/disclosure.h"
#include "tests/cases.h"

namespace matchstick {
namespace {

std::string WithoutSecrets(std::string text, const std::vector<std::string>& given = {}) {
  MaskSecrets(text, given);
  return text;
}

TEST(Secrets, AreMaskedInSource) {
  for (const std::string line :
       {"login(token='@')", "API_KEY = \"@\"", "cfg['hf_token'] = '@'", "{'password': b'@'}", "accessToken: str = '@'",
        "self.client_secret == '@'", "sys.argv[1:] = ['--api-key', '@']", "os.getenv('HF_TOKEN', '@')",
        "add_argument('--token', default='@')", "train --token=@ --lr 3", "https://host/v1?api_key=@&page=2",
        "Authorization: Bearer @", "# hf_@", "ghp_@", "redis://:@@host:6379"}) {
    const auto with = [&](const std::string& value) { return std::string(line).replace(line.find('@'), 1, value); };
    EXPECT_EQ(WithoutSecrets(with("a1B2c3D4e5F6g7H8")), with(std::string(16, 'x')));
  }
  EXPECT_EQ(WithoutSecrets(R"(password='it\'s a phrase', n=1)"), "password='xxxxxxxxxxxxxx', n=1");
}

TEST(Secrets, LeaveOtherCodeAsItIs) {
  for (const std::string line :
       {"eos_token = '<|endoftext|>'", "token = '<|im_start|>'", "sort_key='attention_mask'",
        "api_key = read_key_file()", "url = 'token=' + token + '&long_enough'", "hf_model_name_or_path_2",
        "hf_BigBirdForMaskedLM", "token", "['api_key', 'batch_size']", "tcp://localhost:29500",
        "f'db://{user}:{password}@host'", "://", "token='", "api_key_file = '/etc/keys/first'",
        "f(token=last_hidden_state_2)", "password = 'unfinished\nx = ''"}) {
    EXPECT_EQ(WithoutSecrets(line), line);
  }
}

TEST(Secrets, ComeFromVariablesAndArguments) {
  const std::vector<std::string> given =
      GivenSecrets({"HF_TOKEN=first-one", "MY_KEY=Second/2", "DB=db://me:third-one@host", "SORT_KEY=input_ids",
                    "HF_TOKEN_PATH=/data/token", "DB_PASSWORD=function", "SEED_KEY=12345678", "NAME=Anything9"},
                   {"train.py", "--api-key", "fourth-one", "wandb.api_key=fifth-one", "--model", "llama-3-8b",
                    "--use-auth-token", "--batch-size=64"});
  EXPECT_THAT(given, testing::ElementsAre("first-one", "Second/2", "third-one", "fourth-one", "fifth-one"));
  EXPECT_EQ(WithoutSecrets("first-one, not Second/2", given), "xxxxxxxxx, not xxxxxxxx");
}

TEST(Secrets, ProseIsNoOption) {
  EXPECT_TRUE(IsProse("a record"));
  EXPECT_FALSE(IsProse(" gelu_new "));
  EXPECT_FALSE(IsProse(""));
}

TEST(Disclosure, CountsWhatIsTheUsers) {
  Case subject = Chain(2);
  EXPECT_EQ(Disclosure(subject), "2 ops with their names and sizes; no values of its input tensors but their range");
  subject.storages["v0"].fill = {.kind = Fill::Kind::kRecorded, .blob = "ab"};
  subject.definitions = {{{"op_1"}, "def op_1(x):\n    return x"}, {{"unused"}, "unused = 1"}};
  EXPECT_EQ(Disclosure(subject),
            "2 ops with their names and sizes; 2 lines of source and of the objects that it uses; 4 values of its "
            "input tensors, 4 of them in data/");
}

}  // namespace
}  // namespace matchstick
