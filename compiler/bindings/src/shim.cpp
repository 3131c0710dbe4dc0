// What LLVM's C interface lacks: clang itself, and a few things about passes and machines.

#include <clang/AST/Expr.h>
#include <clang/Basic/DiagnosticOptions.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Sema/Lookup.h>
#include <clang/Sema/SemaConsumer.h>
#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/ScopedNoAliasAA.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>

using namespace llvm;

struct Bytes {
    const char *data;
    size_t size;
    operator StringRef() const { return {data, size}; }
};

struct VirtualFile {
    Bytes path, text;
};

struct Compilation {
    void *host;
    void (*add_to_log)(void *host, Bytes text);
    // The text that stands for a file on disk, until the next call. Null for none.
    Bytes (*read_file)(void *host, Bytes path);
    uint64_t most_tokens;
    bool bad_arguments, saw_date_or_time;
};

namespace {

constexpr unsigned generic_space = 4;

struct HostFile : vfs::File {
    vfs::Status about;
    std::string text;
    HostFile(const vfs::Status &about, StringRef text) : about(vfs::Status::copyWithNewSize(about, text.size())), text(text) {}

    ErrorOr<vfs::Status> status() override { return about; }
    ErrorOr<std::unique_ptr<MemoryBuffer>> getBuffer(const Twine &name, int64_t, bool, bool) override {
        return MemoryBuffer::getMemBufferCopy(text, name);
    }
    std::error_code close() override { return {}; }
};

// The disk, with the files' contents as the host gives them.
struct HostFiles : vfs::ProxyFileSystem {
    Compilation &compilation;
    HostFiles(Compilation &compilation) : ProxyFileSystem(vfs::getRealFileSystem()), compilation(compilation) {}

    std::unique_ptr<vfs::File> open(const Twine &path) {
        std::string name = path.str();
        Bytes text = compilation.read_file(compilation.host, {name.data(), name.size()});
        ErrorOr<vfs::Status> about = ProxyFileSystem::status(path);
        return text.data && about ? std::make_unique<HostFile>(*about, text) : nullptr;
    }
    ErrorOr<vfs::Status> status(const Twine &path) override {
        auto file = open(path);
        return file ? file->status() : ProxyFileSystem::status(path);
    }
    ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine &path) override {
        auto file = open(path);
        return file ? std::move(file) : ProxyFileSystem::openFileForRead(path);
    }
};

// Clang emits no variable for a constant sampler, yet loads from one where the sampler is not itself an argument,
// as in `c ? a : b`. This puts each one's initialiser in its place first.
struct InlineSamplers : clang::ASTConsumer {
    static void visit(clang::Stmt *parent) {
        for (clang::Stmt *&child : parent->children()) {
            auto *cast = dyn_cast_or_null<clang::ImplicitCastExpr>(child);
            auto *name = cast && cast->getType()->isSamplerT() ? cast->getReferencedDeclOfCallee() : nullptr;
            auto *variable = dyn_cast_or_null<clang::VarDecl>(name);
            if (variable && variable->hasGlobalStorage() && variable->hasInit())
                child = variable->getInit();
            else if (child)
                visit(child);
        }
    }
    bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
        for (clang::Decl *declaration : group)
            if (clang::Stmt *body = declaration->getBody())
                visit(body);
        return true;
    }
};

// Clang declares all of a built-in function's overloads anew at each mention of its name. This has it do so once.
struct KnownBuiltins : clang::ExternalSemaSource {
    clang::Sema &sema;
    DenseMap<clang::IdentifierInfo *, SmallVector<clang::NamedDecl *, 0>> overloads;
    KnownBuiltins(clang::Sema &sema) : sema(sema) { let_clang_declare(false); }

    void let_clang_declare(bool allowed) { const_cast<clang::LangOptions &>(sema.getLangOpts()).DeclareOpenCLBuiltins = allowed; }
    bool LookupUnqualified(clang::LookupResult &result, clang::Scope *) override {
        clang::IdentifierInfo *name = result.getLookupName().getAsIdentifierInfo();
        if (!name || name->getBuiltinID() || result.isForRedeclaration() || result.getLookupKind() != clang::Sema::LookupOrdinaryName)
            return false;
        auto [known, is_new] = overloads.try_emplace(name);
        if (is_new) {
            let_clang_declare(true);
            sema.LookupBuiltin(result);
            let_clang_declare(false);
            known->second.assign(result.begin(), result.end());
        } else {
            for (clang::NamedDecl *overload : known->second)
                result.addDecl(overload);
            result.resolveKind();
        }
        return !result.empty();
    }
};

struct UseKnownBuiltins : clang::SemaConsumer {
    void InitializeSema(clang::Sema &sema) override { sema.addExternalSource(makeIntrusiveRefCnt<KnownBuiltins>(sema)); }
};

struct EmitModule : clang::EmitLLVMOnlyAction {
    uint64_t tokens_left;
    EmitModule(LLVMContext *context, uint64_t most_tokens) : EmitLLVMOnlyAction(context), tokens_left(most_tokens) {}

    std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &clang, StringRef file) override {
        // The parser cannot be stopped in the middle of an expansion, so the process ends.
        clang.getPreprocessor().setTokenWatcher([this, most = tokens_left](const clang::Token &) {
            if (tokens_left-- == 0) {
                errs() << "error: with its macros expanded the source has more than the limit of " << most << " tokens\n";
                _Exit(1);
            }
        });
        std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
        consumers.push_back(std::make_unique<UseKnownBuiltins>());
        consumers.push_back(std::make_unique<InlineSamplers>());
        consumers.push_back(EmitLLVMOnlyAction::CreateASTConsumer(clang, file));
        return consumers.back() ? std::make_unique<clang::MultiplexConsumer>(std::move(consumers)) : nullptr;
    }
};

// Instruction selection and register allocation take time by the square of a block's length.
struct CutLongBlocks : PassInfoMixin<CutLongBlocks> {
    static constexpr size_t piece = 400;
    PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
        for (BasicBlock &block : make_early_inc_range(function))
            for (size_t left = std::distance(block.getFirstNonPHIOrDbgOrAlloca(), block.end()); left > 2 * piece; left -= piece)
                // The code generator would join the pieces again, unless their addresses are taken.
                BlockAddress::get(block.splitBasicBlock(std::prev(block.end(), piece + 1)));
        return PreservedAnalyses::none();
    }
};

// Named address spaces share no memory.
struct SpaceAnalysis : AnalysisInfoMixin<SpaceAnalysis> {
    struct Result : AAResultBase {
        unsigned generic;
        Result(unsigned generic) : generic(generic) {}
        bool invalidate(Function &, const PreservedAnalyses &, FunctionAnalysisManager::Invalidator &) { return false; }
        AliasResult alias(const MemoryLocation &a, const MemoryLocation &b, AAQueryInfo &, const Instruction *) {
            unsigned first = a.Ptr->getType()->getPointerAddressSpace(), second = b.Ptr->getType()->getPointerAddressSpace();
            return first == second || first == generic || second == generic ? AliasResult::MayAlias : AliasResult::NoAlias;
        }
    };
    // PTX numbers its generic space 0, which in SPIR is the private one.
    Result run(Function &function, FunctionAnalysisManager &) {
        return function.getParent()->getTargetTriple().isNVPTX() ? 0 : generic_space;
    }
    static inline AnalysisKey Key;
};

} // namespace

extern "C" LLVMModuleRef cruller_clang(LLVMContextRef context, const char *const *args, size_t arg_count,
                                       const VirtualFile *files, size_t file_count, Compilation *compilation) {
    auto memory = makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
    for (const VirtualFile &file : ArrayRef(files, file_count))
        memory->addFile(StringRef(file.path), 0, MemoryBuffer::getMemBufferCopy(file.text));
    auto overlay = makeIntrusiveRefCnt<vfs::OverlayFileSystem>(makeIntrusiveRefCnt<HostFiles>(*compilation));
    overlay->pushOverlay(memory);

    std::string log;
    raw_string_ostream stream(log);
    std::unique_ptr<Module> module;
    {
        clang::DiagnosticOptions options;
        clang::TextDiagnosticPrinter printer(stream, options);
        clang::DiagnosticsEngine diagnostics(clang::DiagnosticIDs::create(), options, &printer, false);
        clang::CompilerInstance clang;
        compilation->bad_arguments =
            !clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(), {args, arg_count}, diagnostics);
        if (!compilation->bad_arguments) {
            clang.setVirtualFileSystem(overlay);
            clang.setVerboseOutputStream(stream);
            clang.createDiagnostics(new clang::TextDiagnosticPrinter(stream, clang.getDiagnosticOpts()));
            EmitModule action(unwrap(context), compilation->most_tokens);
            if (clang.ExecuteAction(action))
                module = action.takeModule();
            compilation->saw_date_or_time = clang.hasPreprocessor() && clang.getPreprocessor().SawDateOrTime();
        }
    }
    compilation->add_to_log(compilation->host, {log.data(), log.size()});
    return wrap(module.release());
}

// Like LLVMRunPasses, with `cut-long-blocks` and `infer-spaces`: LLVM's own name for the second cannot say which space is the generic one.
extern "C" LLVMErrorRef cruller_run_passes(LLVMModuleRef module, TargetMachine *machine, Bytes pipeline) {
    PassBuilder builder(machine);
    builder.registerPipelineParsingCallback(
        [](StringRef name, FunctionPassManager &passes, ArrayRef<PassBuilder::PipelineElement>) {
            if (name == "infer-spaces")
                passes.addPass(InferAddressSpacesPass(generic_space));
            else if (name == "cut-long-blocks")
                passes.addPass(CutLongBlocks());
            else
                return false;
            return true;
        });
    LoopAnalysisManager loops;
    FunctionAnalysisManager functions;
    CGSCCAnalysisManager cycles;
    ModuleAnalysisManager modules;
    functions.registerPass([] { return SpaceAnalysis(); });
    functions.registerPass([] {
        AAManager aliases;
        aliases.registerFunctionAnalysis<SpaceAnalysis>();
        aliases.registerFunctionAnalysis<BasicAA>();
        aliases.registerFunctionAnalysis<ScopedNoAliasAA>();
        return aliases;
    });
    builder.registerLoopAnalyses(loops);
    builder.registerFunctionAnalyses(functions);
    builder.registerCGSCCAnalyses(cycles);
    builder.registerModuleAnalyses(modules);
    builder.crossRegisterProxies(loops, functions, cycles, modules);
    ModulePassManager passes;
    if (Error error = builder.parsePassPipeline(passes, pipeline))
        return wrap(std::move(error));
    passes.run(*unwrap(module), modules);
    return nullptr;
}

// LLVMParseCommandLineOptions can set an option only once in a process.
extern "C" bool cruller_set_option(Bytes name, Bytes value) {
    cl::Option *option = cl::getRegisteredOptions().lookup(name);
    return option && !option->addOccurrence(0, name, value);
}

// Makes object files list the size of each function's frame, in `.stack_sizes`.
extern "C" void cruller_list_stack_sizes(TargetMachine *machine) { machine->Options.EmitStackSizeSection = true; }
