//! The gRPC protocols of Apus. Their messages and fields are only ever added to.

/// The client and admin APIs as an encoded `FileDescriptorSet`, for reflection.
pub const PUBLIC_DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("public");

pub mod admin {
    tonic::include_proto!("apus.admin.v1");
    tonic::include_proto!("admin_requests");

    /// Names the router that a call concerns, if that is not the one called.
    pub const ROUTER_HEADER: &str = "apus-router";

    /// Each method has a request type of its own, so a request says which call it is for.
    pub trait AdminRequest: prost::Message + Default + 'static {
        const METHOD: &str;
        type Response: prost::Message + Default + 'static;
    }

    /// The request of a method that has one response.
    pub trait Unary: AdminRequest {}
}

// Nearly every request and response is of the large kind, so a box would only add an allocation.
#[allow(clippy::large_enum_variant)]
pub mod client {
    tonic::include_proto!("apus.client.v1");
}

pub mod route {
    tonic::include_proto!("apus.route.v1");
}
