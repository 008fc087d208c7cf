//! Compiles the `.proto` files with protox, so that no `protoc` has to be installed.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = ["apus/admin/v1/admin.proto", "apus/client/v1/client.proto", "apus/route/v1/route.proto"];
    println!("cargo:rerun-if-changed=apus");
    tonic_prost_build::configure()
        .bytes(".")
        .btree_map(".apus.client")
        .compile_fds(protox::compile(files, ["."])?)?;

    let mut public = protox::Compiler::new(["."])?;
    public.include_imports(true).include_source_info(true);
    public.open_files(files.into_iter().filter(|file| !file.starts_with("apus/route/")))?;
    std::fs::write(std::env::var("OUT_DIR")? + "/public.bin", public.encode_file_descriptor_set())?;
    Ok(())
}
