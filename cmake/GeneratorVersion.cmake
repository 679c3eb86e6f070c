# Run as a script: writes OUTPUT, which defines generator_version as a hash of SOURCES.
foreach(source ${SOURCES})
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash "${hashes}")
string(SUBSTRING ${hash} 0 12 hash)
file(WRITE ${OUTPUT} "const char generator_version[] = \"${hash}\";\n")
