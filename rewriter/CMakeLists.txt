add_library(mekc_rewriter STATIC
  additions.cpp
  addressing.cpp
  assembler.cpp
  code_table.cpp
  configuration.cpp
  copy_differences.cpp
  directives.cpp
  expanded_twin.cpp
  flatten.cpp
  footprint_code.cpp
  grid_shifter.cpp
  helpers.cpp
  host_symbols.cpp
  ir_twins.cpp
  linear_surfaces.cpp
  names.cpp
  registration.cpp
  rewrite.cpp
  scan_code.cpp
  shadowing.cpp
  twin.cpp
  user_files.cpp
  work_code.cpp)
target_link_libraries(mekc_rewriter PUBLIC mekc_analysis clang_library)
target_precompile_headers(mekc_rewriter PRIVATE
  <clang/AST/ASTContext.h>
  <clang/AST/Attr.h>
  <clang/AST/DynamicRecursiveASTVisitor.h>
  <clang/AST/ExprCXX.h>
  <clang/Lex/Preprocessor.h>
  <llvm/Support/FormatVariadic.h>)
