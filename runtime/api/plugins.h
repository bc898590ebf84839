// Lets libmekong hear of every library that the program loads.
#pragma once

namespace mekong::api {

/// Where another `dlopen` or `dlmopen` comes before libmekong's, as a preloaded library's does,
/// this points the objects that have been loaded at libmekong's. The other one may have looked up
/// the C library's before libmekong was loaded.
void watch_for_plugins();

} // namespace mekong::api
