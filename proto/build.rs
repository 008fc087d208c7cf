//! Compiles the `.proto` files with protox, so that no `protoc` has to be installed.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = ["apus/admin/v1/admin.proto", "apus/client/v1/client.proto", "apus/route/v1/route.proto"];
    println!("cargo:rerun-if-changed=apus");
    let (descriptors, out) = (protox::compile(files, ["."])?, std::env::var("OUT_DIR")?);

    let mut requests = String::new();
    let admin = descriptors.file.iter().filter(|file| file.package() == "apus.admin.v1");
    for method in admin.flat_map(|file| &file.service).flat_map(|service| &service.method) {
        let [request, response] = [method.input_type(), method.output_type()]
            .map(|name| name.trim_start_matches(".apus.admin.v1."));
        let items = format!("const METHOD: &str = {:?}; type Response = {response};", method.name());
        requests += &format!("impl AdminRequest for {request} {{ {items} }}\n");
        if !method.server_streaming() {
            requests += &format!("impl Unary for {request} {{}}\n");
        }
    }
    std::fs::write(format!("{out}/admin_requests.rs"), requests)?;

    tonic_prost_build::configure().bytes(".").btree_map(".apus.client").compile_fds(descriptors)?;

    let mut public = protox::Compiler::new(["."])?;
    public.include_imports(true).include_source_info(true);
    public.open_files(files.into_iter().filter(|file| !file.starts_with("apus/route/")))?;
    std::fs::write(format!("{out}/public.bin"), public.encode_file_descriptor_set())?;
    Ok(())
}
