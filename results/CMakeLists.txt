add_folder_library(results mm_engine PkgConfig::cjson csv)
