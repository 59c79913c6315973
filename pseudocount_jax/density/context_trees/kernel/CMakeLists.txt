# CTS's native kernel. If this fails, as without a compiler, pyproject.toml installs without it.
cmake_minimum_required(VERSION 3.18...3.31)
project(pseudocount_cts LANGUAGES CXX)

option(STRICT "Treat warnings as errors" OFF)
option(SANITIZE "Build with AddressSanitizer and UBSan" OFF)

find_package(Python REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('jaxlib').submodule_search_locations[0])"
  OUTPUT_VARIABLE JAXLIB
  OUTPUT_STRIP_TRAILING_WHITESPACE)

# It is loaded by ctypes, so one build serves every version of Python.
add_library(_pseudocount_cts MODULE ffi.cc)
set_target_properties(_pseudocount_cts PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
target_compile_features(_pseudocount_cts PRIVATE cxx_std_17)
target_include_directories(_pseudocount_cts SYSTEM PRIVATE "${JAXLIB}/include")
target_link_libraries(_pseudocount_cts PRIVATE Threads::Threads)
# These two let loops with a condition be vectorised, and change no result.
target_compile_options(_pseudocount_cts PRIVATE -fno-trapping-math -fno-math-errno)

if(STRICT)
  target_compile_options(_pseudocount_cts PRIVATE -Wall -Wextra -Wconversion -Wshadow -Werror)
endif()
if(SANITIZE)
  set(SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(_pseudocount_cts PRIVATE ${SANITIZERS} -O1 -g)
  target_link_options(_pseudocount_cts PRIVATE ${SANITIZERS})
endif()

install(TARGETS _pseudocount_cts DESTINATION .)
