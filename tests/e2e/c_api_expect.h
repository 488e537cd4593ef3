/* Checks for the C and C++ programs that test_c_api.py builds. */
#pragma once

#include <relay_vm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(...)                                                             \
  do {                                                                          \
    if (!(__VA_ARGS__)) {                                                       \
      printf("line %d: %s (%s)\n", __LINE__, #__VA_ARGS__, relay_last_error()); \
      exit(1);                                                                  \
    }                                                                           \
  } while (0)
#define OK(call) EXPECT((call) == RELAY_OK)
#define FAILS(call, text) EXPECT((call) == RELAY_ERROR && strstr(relay_last_error(), text))
