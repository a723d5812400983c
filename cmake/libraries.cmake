# Finds the libraries, and gathers them in the target `libraries`.
add_library(libraries INTERFACE)
if(BRACKET_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  set(OPENSSL_USE_STATIC_LIBS ON)
endif()

find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(LibArchive REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 REQUIRED)
find_path(VALIJSON_INCLUDE valijson/validator.hpp REQUIRED)
find_path(STB_INCLUDE stb/stb_image_write.h REQUIRED)
find_path(BOOST_MATH_INCLUDE boost/math/distributions/students_t.hpp REQUIRED)
find_path(YAML_INCLUDE yaml-cpp/yaml.h REQUIRED)
find_library(YAML_LIBRARY yaml-cpp REQUIRED)
find_path(HTTPLIB_INCLUDE httplib.h REQUIRED)

# cpp-httplib is one header, but some distributions move its code into a library.
file(STRINGS ${HTTPLIB_INCLUDE}/httplib.h httplib_code REGEX "^inline Server::Server\\(")
if(NOT httplib_code)
  find_library(HTTPLIB_LIBRARY NAMES cpp-httplib httplib REQUIRED)
  target_link_libraries(libraries INTERFACE ${HTTPLIB_LIBRARY})
  # Its classes must be laid out as they were in that library, or the heap is corrupted.
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(httplib QUIET cpp-httplib)
    target_compile_options(libraries INTERFACE ${httplib_CFLAGS_OTHER})
  endif()
else()
  target_compile_definitions(libraries INTERFACE CPPHTTPLIB_ZLIB_SUPPORT)  # the web page comes only gzipped
  target_link_libraries(libraries INTERFACE ZLIB::ZLIB)
endif()

target_compile_definitions(libraries INTERFACE CPPHTTPLIB_OPENSSL_SUPPORT)
target_include_directories(libraries SYSTEM INTERFACE ${HTTPLIB_INCLUDE} ${YAML_INCLUDE})
target_link_libraries(libraries INTERFACE $<IF:$<BOOL:${BRACKET_STATIC}>,fmt::fmt-header-only,fmt::fmt>
                                          nlohmann_json::nlohmann_json ${YAML_LIBRARY} OpenSSL::SSL OpenSSL::Crypto Threads::Threads)
target_link_libraries(libraries INTERFACE LibArchive::LibArchive)
if(BRACKET_STATIC)
  target_link_libraries(libraries INTERFACE nettle acl lzma zstd bz2 z)  # what libarchive's zip reader and writer to disk call
endif()
