// isl 0.25 reads freed memory when it finds an implicit equality in a tableau that has no spare
// row: it grows the tableau while it holds a pointer into it. `gist` gets there on ordinary loop
// bounds. The linker sends isl's own calls here, where the room is made beforehand.
//
// The public interface offers no way round: the AST builder and `coalesce` call it on sets of their
// own making.

#include <dlfcn.h>

// NOLINTBEGIN(bugprone-reserved-identifier): these are the linker's names.
extern "C" {
struct isl_tab;
int isl_tab_extend_cons(isl_tab* tableau, unsigned rows);
#ifdef MEKC_SHARED_ISL
static const auto __real_isl_tab_detect_implicit_equalities =
    reinterpret_cast<int (*)(isl_tab*)>(dlsym(RTLD_NEXT, "isl_tab_detect_implicit_equalities"));
#else
int __real_isl_tab_detect_implicit_equalities(isl_tab* tableau);
#endif

int __wrap_isl_tab_detect_implicit_equalities(isl_tab* tableau) {
  if (isl_tab_extend_cons(tableau, 1) < 0) return -1;
  return __real_isl_tab_detect_implicit_equalities(tableau);
}
}
// NOLINTEND(bugprone-reserved-identifier)
