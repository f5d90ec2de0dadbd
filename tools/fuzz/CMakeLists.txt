foreach(fuzzer case_fuzzer triage_fuzzer)
  add_executable(${fuzzer} ${fuzzer}.cc)
  target_link_libraries(${fuzzer} PRIVATE matchstick_minifier)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer,address,undefined)
endforeach()
target_sources(case_fuzzer PRIVATE json_mutator.cc)
target_compile_options(matchstick_minifier PUBLIC -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
                                                  -fno-sanitize-recover=all)
