//! The gRPC protocols of Apus. Their messages and fields are only ever added to.

/// The client and admin APIs as an encoded `FileDescriptorSet`, for reflection.
pub const PUBLIC_DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("public");

pub mod admin {
    tonic::include_proto!("apus.admin.v1");
}

// Nearly every request and response is of the large kind, so a box would only add an allocation.
#[allow(clippy::large_enum_variant)]
pub mod client {
    tonic::include_proto!("apus.client.v1");
}

pub mod route {
    tonic::include_proto!("apus.route.v1");
}
