include(googletest)

relay_test(runtime_tests runtime relay_runtime)
