fn main() {
    // Start-up is part of every cold build, and relocating LLVM would take milliseconds of it.
    println!("cargo:rustc-link-arg-bins=-no-pie");
}
