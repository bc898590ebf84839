#include "rewriter/helpers.h"

#include "rewriter/copy_differences.h"
#include "rewriter/names.h"
#include "rewriter/shadowing.h"
#include "rewriter/twin.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/Lex/Lexer.h>

namespace mekc::rewriter {
namespace {

constexpr const char* clone_suffix = "_mekong_clone";

TwinRequest clone_request(const clang::FunctionDecl& helper, std::vector<Edit> calls = {}) {
  return {&helper, clone_suffix, mekong::TwinGrid::own_blocks, false, std::move(calls)};
}

/// A clone would have a second copy of a static or shared variable, or of a local type.
bool has_own_entities(const clang::FunctionDecl& helper) {
  return llvm::any_of(helper.decls(), [](const clang::Decl* declaration) {
    const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
    return llvm::isa<clang::TagDecl>(declaration) ||
           (variable && (variable->isStaticLocal() || variable->hasAttr<clang::CUDASharedAttr>()));
  });
}

/// A plain device function, whose name means nothing else.
bool can_clone(const UserFiles& files, const clang::FunctionDecl& helper) {
  const clang::FunctionTemplateDecl* pattern = helper.getDescribedFunctionTemplate();
  const auto is_specialised = [](const clang::FunctionDecl* instance) {
    return !instance->isTemplateInstantiation() && instance->isDefined();
  };
  if (helper.hasAttr<clang::CUDAHostAttr>() || helper.isFunctionTemplateSpecialization() ||
      (pattern && llvm::any_of(pattern->specializations(), is_specialised)) ||
      has_own_entities(helper) || has_chosen_symbol(helper) || !helper.isFirstDecl() ||
      !global_name(helper) ||
      !helper.getDeclContext()->getRedeclContext()->lookup(helper.getDeclName()).isSingleResult())
    return false;
  return write_twin(files, clone_request(helper)).has_value();
}

} // namespace

HelperClones::HelperClones(const UserFiles& files,
                           const std::vector<const clang::FunctionDecl*>& helpers,
                           const std::vector<const clang::FunctionDecl*>& kernels)
    : files_(files) {
  for (const clang::FunctionDecl* helper : helpers)
    if (const clang::FunctionDecl* written = helper ? written_definition(*helper) : nullptr)
      if (files.contains(written->getLocation()) && can_clone(files, *written))
        helpers_.insert(written);
  for (const clang::FunctionDecl* kernel : kernels) scan(*kernel);
}

void HelperClones::scan(const clang::FunctionDecl& function) {
  if (!scanned_.insert(&function).second) return;
  const clang::FunctionDecl& written = *written_definition(function);
  Body& body = bodies_[&written];
  const std::optional<std::vector<FunctionMention>> mentions = try_shadowing(function);
  body.can_copy &= mentions && try_shadowing(written) && !copy_may_differ(files_, function);
  if (!body.can_copy) return;

  for (const auto& [name, call] : *mentions) {
    const auto& callee = *llvm::cast<clang::FunctionDecl>(name->getDecl());
    const clang::FunctionDecl* helper = written_definition(callee);
    if (!helpers_.contains(helper)) helper = nullptr;
    // One text serves all instantiations, so a name must be a helper's in all of them or in none.
    const auto [known, is_new] = body.named.emplace(name->getLocation(), helper);
    body.can_copy &= known->second == helper;
    if (!helper) continue;
    body.can_copy &=
        call && callee.isDefined() && (!is_new || redirect(*call, *name, *helper, written, body));
    if (body.can_copy) scan(*callee.getDefinition());
  }
}

bool HelperClones::redirect(const clang::CallExpr& call, const clang::DeclRefExpr& name,
                            const clang::FunctionDecl& helper, const clang::FunctionDecl& caller,
                            Body& body) const {
  const clang::SourceManager& sources = files_.sources();
  const clang::LangOptions& language = helper.getASTContext().getLangOpts();
  const clang::SourceLocation begin = name.getBeginLoc(), own = name.getLocation();
  const auto parenthesis = clang::Lexer::findNextToken(name.getEndLoc(), sources, language);
  if (!begin.isFileID() || !own.isFileID() || !name.getEndLoc().isFileID() || !parenthesis ||
      parenthesis->isNot(clang::tok::l_paren) ||
      !sources.isWrittenInSameFile(own, sources.getExpansionLoc(caller.getLocation())) ||
      !llvm::StringRef(sources.getCharacterData(own)).starts_with(helper.getName()) ||
      !sources.isBeforeInTranslationUnit(helper.getEndLoc(), caller.getBeginLoc()))
    return false;
  const auto next = clang::Lexer::findNextToken(parenthesis->getLocation(), sources, language);
  const bool looks_empty = next && next->is(clang::tok::r_paren);
  const bool is_empty = call.getNumArgs() == 0 || call.getArg(0)->isDefaultArgument();
  // An empty pack, or a macro that expands to nothing.
  if (looks_empty != is_empty) return false;

  const unsigned length =
      sources.getFileOffset(own) - sources.getFileOffset(begin) + helper.getName().size();
  body.calls.push_back({begin, length, *global_name(helper, clone_suffix)});
  body.calls.push_back({parenthesis->getEndLoc(), 0, is_empty ? "mekong_part" : "mekong_part, "});
  body.helpers.insert(&helper);
  return true;
}

llvm::SetVector<const clang::FunctionDecl*>
HelperClones::needed_by(const clang::FunctionDecl& kernel) const {
  llvm::SetVector<const clang::FunctionDecl*> all;
  all.insert(written_definition(kernel));
  for (std::size_t next = 0; next < all.size(); ++next)
    if (const auto body = bodies_.find(all[next]); body != bodies_.end())
      all.insert_range(body->second.helpers);
  return all;
}

bool HelperClones::cover(const clang::FunctionDecl& kernel,
                         const std::vector<const clang::FunctionDecl*>& helpers) const {
  const auto needed = needed_by(kernel);
  const auto is_copied = [&](const clang::FunctionDecl* written) {
    return bodies_.contains(written) && bodies_.at(written).can_copy;
  };
  return llvm::all_of(needed, is_copied) &&
         llvm::all_of(helpers, [&](const clang::FunctionDecl* helper) {
           return helper && needed.contains(written_definition(*helper));
         });
}

std::vector<Edit> HelperClones::use_in(const clang::FunctionDecl& kernel) {
  const auto needed = needed_by(kernel);
  used_.insert_range(llvm::drop_begin(needed));
  return bodies_.at(needed.front()).calls;
}

std::vector<Edit> HelperClones::definitions() const {
  std::vector<Edit> edits;
  for (const clang::FunctionDecl* helper : used_)
    if (const auto clone = write_twin(files_, clone_request(*helper, bodies_.at(helper).calls)))
      llvm::append_range(edits, *clone);
  return edits;
}

} // namespace mekc::rewriter
