add_folder_library(problems mm_base PkgConfig::cjson PkgConfig::xxhash)
