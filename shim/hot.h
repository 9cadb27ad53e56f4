/* Layout hints for the code that every forwarded call runs. It finds the caches and the branch
 * predictors cold, so it should lie together and run straight through. */
#pragma once

#define HOT __attribute__((hot))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
