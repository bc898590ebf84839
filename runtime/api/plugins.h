// Lets libmekong hear of every library that the program loads.
#pragma once

namespace mekong::api {

/// Where the C library's `dlopen` comes before libmekong's, as it does in a program of which only a
/// library links libmekong, this points the objects that have been loaded at the latter.
void watch_for_plugins();

} // namespace mekong::api
