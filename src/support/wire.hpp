#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

/// The binary form in which values travel between processes of one build, and to scratch.
/// A struct that is not trivially copyable lists its members in `static auto fields(auto& self)`.
namespace rankfold {

using Bytes = std::string;

namespace wire {

/// A sequence begins with the number of its items. Plain ones follow as they lie in memory.
constexpr size_t count_bytes = sizeof(uint64_t);

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;
template <class T>
concept Sequence = requires(T& value) {
  value.resize(0);
};
template <class T>
concept Optional = requires(T& value) {
  value.has_value();
};
template <class T>
concept Mapping = requires {
  typename T::mapped_type;
};

template <class T>
concept Set = !Mapping<T> && requires {
  typename T::key_type;
};

template <class T>
auto members(T& value) {
  if constexpr (requires { value.second; }) {
    return std::tie(value.first, value.second);
  } else {
    return std::remove_const_t<T>::fields(value);
  }
}

inline void take(std::string_view& in, void* target, size_t size) {
  if (size > in.size()) throw std::logic_error("a message ends early");
  if (size > 0) std::memcpy(target, in.data(), size);
  in.remove_prefix(size);
}

template <class T>
void write(Bytes& out, const T& value) {
  if constexpr (Plain<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (Optional<T>) {
    write(out, value.has_value());
    if (value) write(out, *value);
  } else if constexpr (Sequence<T> || Mapping<T> || Set<T>) {
    using Item = typename T::value_type;
    write(out, uint64_t{value.size()});
    if constexpr (Sequence<T> && Plain<Item>) {
      out.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(Item));
    } else if constexpr (Mapping<T>) {
      for (const auto& [key, mapped] : value) {
        write(out, key);
        write(out, mapped);
      }
    } else {
      for (const Item& item : value) write(out, item);
    }
  } else {
    std::apply([&](const auto&... member) { (write(out, member), ...); }, members(value));
  }
}

template <class T>
T read(std::string_view& in) {
  T value{};
  if constexpr (Plain<T>) {
    take(in, &value, sizeof value);
  } else if constexpr (Optional<T>) {
    if (read<bool>(in)) value = read<typename T::value_type>(in);
  } else if constexpr (Mapping<T>) {
    for (auto left = read<uint64_t>(in); left > 0; --left) {
      auto key = read<typename T::key_type>(in);
      value.emplace_hint(value.end(), std::move(key), read<typename T::mapped_type>(in));
    }
  } else if constexpr (Set<T>) {
    for (auto left = read<uint64_t>(in); left > 0; --left)
      value.insert(value.end(), read<typename T::key_type>(in));
  } else if constexpr (Sequence<T>) {
    using Item = typename T::value_type;
    value.resize(read<uint64_t>(in));
    if constexpr (Plain<Item>) {
      take(in, value.data(), value.size() * sizeof(Item));
    } else {
      for (Item& item : value) item = read<Item>(in);
    }
  } else {
    std::apply(
        [&](auto&... member) { ((member = read<std::remove_reference_t<decltype(member)>>(in)), ...); },
        members(value));
  }
  return value;
}

}  // namespace wire

template <class T>
Bytes pack(const T& value) {
  Bytes out;
  wire::write(out, value);
  return out;
}

template <class T>
T unpack(std::string_view bytes) {
  return wire::read<T>(bytes);
}

}  // namespace rankfold
