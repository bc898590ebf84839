// `__shfl`, `__ballot`, `__any` and their kin, whose instructions no current GPU has. Clang defines
// them with these builtins, which here act on the threads that arrive together, as they used to.
#pragma once

#define __nvvm_shfl_idx_i32(...) __nvvm_shfl_sync_idx_i32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_idx_f32(...) __nvvm_shfl_sync_idx_f32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_up_i32(...) __nvvm_shfl_sync_up_i32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_up_f32(...) __nvvm_shfl_sync_up_f32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_down_i32(...) __nvvm_shfl_sync_down_i32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_down_f32(...) __nvvm_shfl_sync_down_f32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_bfly_i32(...) __nvvm_shfl_sync_bfly_i32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_shfl_bfly_f32(...) __nvvm_shfl_sync_bfly_f32(__nvvm_activemask(), __VA_ARGS__)
#define __nvvm_vote_all(vote) __nvvm_vote_all_sync(__nvvm_activemask(), vote)
#define __nvvm_vote_any(vote) __nvvm_vote_any_sync(__nvvm_activemask(), vote)
#define __nvvm_vote_ballot(vote) __nvvm_vote_ballot_sync(__nvvm_activemask(), vote)
