find_library(CSV_LIBRARY csv REQUIRED)
add_folder_library(problems mm_base PkgConfig::cjson PkgConfig::xxhash ${CSV_LIBRARY})
# A group's name means that group of the first file here that has it.
embed_files(mm_problems suite_files suites/scoreboard.csv suites/fused.csv suites/reduce.csv suites/demo.csv)
