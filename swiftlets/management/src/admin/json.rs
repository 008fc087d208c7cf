//! Any admin call in proto3 JSON, with default values included.

use std::sync::LazyLock;

use apus_kernel::Context;
use apus_kernel::services::{AdminError, Caller, Code, Management};
use apus_message::RouterName;
use apus_proto::admin::admin_server::SERVICE_NAME;
use futures_util::TryStreamExt;
use http::StatusCode;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor, SerializeOptions, ServiceDescriptor};

use super::{Answer, check_size};

const MAX_ANSWER_BYTES: usize = 64 << 20;

static SERVICE: LazyLock<ServiceDescriptor> = LazyLock::new(|| {
    let pool = DescriptorPool::decode(apus_proto::PUBLIC_DESCRIPTORS).expect("the build has made them");
    pool.get_service_by_name(SERVICE_NAME).expect("they hold the admin API")
});

/// An empty request is `{}`. A streaming method's answer is the array of its responses.
pub async fn call(
    context: &Context,
    caller: Caller,
    router: Option<RouterName>,
    method: &str,
    request: &[u8],
) -> Answer<String> {
    check_size(request)?;
    let method = SERVICE.methods().find(|known| known.name() == method).ok_or_else(|| {
        AdminError::not_found(format!("the admin API has no method {:?}", format!("{method:.64}")))
    })?;
    let request = encode(&method, request)
        .map_err(|error| AdminError::invalid(format!("this is no {}: {error}", method.input().name())))?;
    let mut responses =
        context.service::<dyn Management>().call(caller, router, method.name(), request.into()).await?;

    let (mut json, options) = (Vec::new(), SerializeOptions::new().skip_default_fields(false));
    while let Some(response) = responses.try_next().await? {
        json.extend((!json.is_empty()).then_some(b','));
        DynamicMessage::decode(method.output(), response)
            .map_err(|error| AdminError::new(Code::Internal, format!("the answer cannot be read: {error}")))?
            .serialize_with_options(&mut serde_json::Serializer::new(&mut json), &options)
            .expect("a decoded message has a JSON form");
        if json.len() > MAX_ANSWER_BYTES {
            let problem =
                format!("the answer is larger than {} MiB; use the `apus` command", MAX_ANSWER_BYTES >> 20);
            return Err(AdminError::new(Code::OutOfRange, problem));
        }
    }
    let json = String::from_utf8(json).expect("JSON is UTF-8");
    Ok(if method.is_server_streaming() { format!("[{json}]") } else { json })
}

fn encode(method: &MethodDescriptor, request: &[u8]) -> serde_json::Result<Vec<u8>> {
    let mut json =
        serde_json::Deserializer::from_slice(if request.trim_ascii().is_empty() { b"{}" } else { request });
    let request = DynamicMessage::deserialize(method.input(), &mut json)?;
    json.end().map(|()| request.encode_to_vec())
}

pub fn http_status(error: &AdminError) -> StatusCode {
    match error.code {
        Code::InvalidArgument | Code::OutOfRange => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::AlreadyExists | Code::FailedPrecondition => StatusCode::CONFLICT,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
        Code::Aborted => StatusCode::BAD_GATEWAY,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
