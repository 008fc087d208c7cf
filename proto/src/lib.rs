//! The gRPC protocols of Apus. Their messages and fields are only ever added to.

pub mod route {
    tonic::include_proto!("apus.route.v1");
}
