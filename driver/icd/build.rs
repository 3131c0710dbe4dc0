fn main() {
    // Our threads and fork handler outlive a `dlclose`, so the code must too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
