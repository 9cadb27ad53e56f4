/* Compile-time comparisons of our declarations with NVIDIA's. */
#pragma once

#include <cstddef>
#include <type_traits>

#define SAME_VALUE(ours, theirs) static_assert((long long)(ours) == (long long)(theirs))

#define SAME_FIELD(Ours, field, Theirs, their_field)                                               \
    static_assert(offsetof(Ours, field) == offsetof(Theirs, their_field))

/* We spell a handle or a device address as a pointer to void, and an enum as int. So two types are
 * the same if they are passed the same way, and so is whatever both are known to point at. */
template <class T, class = void>
constexpr bool is_opaque = true;

template <class T>
constexpr bool is_opaque<T, std::enable_if_t<!std::is_void_v<T> && !std::is_function_v<T>,
                                             std::void_t<decltype(sizeof(T))>>> = false;

template <class Ours, class Theirs>
constexpr bool same_type = sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs) &&
                           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;

template <class Ours, class Theirs>
constexpr bool same_target() {
    if constexpr (is_opaque<Ours> || is_opaque<Theirs>)
        return true;
    else
        return same_type<std::remove_cv_t<Ours>, std::remove_cv_t<Theirs>>;
}

template <class Ours, class Theirs>
constexpr bool same_type<Ours *, Theirs *> = same_target<Ours, Theirs>();

template <class Result, class... Ours, class TheirResult, class... Theirs>
constexpr bool same_type<Result (*)(Ours...), TheirResult (*)(Theirs...)> =
    same_target<Result, TheirResult>() && (same_type<Ours, Theirs> && ...);

#define SAME_TYPE(Ours, Theirs) static_assert(same_type<Ours, Theirs>, #Ours)
