//! The entries of the configuration, and its reload.

use apus_kernel::services::{Configuration, KeyChange, Right};
use apus_proto::admin::{
    Change, CreateObjectRequest, CreateObjectResponse, DeleteObjectRequest, DeleteObjectResponse,
    ListObjectsRequest, ListObjectsResponse, Object, ReloadRequest, ReloadResponse,
};
use bytes::Bytes;

use super::method::decode;
use super::{Answer, Call, Method, Needs};

pub(super) fn methods() -> Vec<Method> {
    let administer = Needs::Router(Right::Administer);
    vec![
        Method::unary(Needs::Router(Right::Monitor), list_objects),
        Method::unary(administer, create_object).audited_as(without_settings),
        Method::unary(administer, delete_object).audited(),
        Method::unary(administer, reload).audited(),
    ]
}

/// Until the settings have been checked, a password may be anywhere in them.
fn without_settings(request: Bytes) -> Answer<String> {
    let Object { kind, name, .. } = decode::<CreateObjectRequest>(request)?.object.unwrap_or_default();
    Ok(format!("CreateObjectRequest {{ kind: {kind:?}, name: {name:?}, .. }}"))
}

async fn list_objects(call: Call, _: ListObjectsRequest) -> Answer<ListObjectsResponse> {
    let objects =
        call.service::<dyn Configuration>().objects(&call.principal).into_iter().map(|object| Object {
            kind: object.kind,
            name: object.name,
            settings: object.settings,
            owner: if object.is_from_file { "file" } else { "api" }.into(),
            problem: object.problem,
        });
    Ok(ListObjectsResponse { objects: objects.collect() })
}

async fn create_object(call: Call, request: CreateObjectRequest) -> Answer<CreateObjectResponse> {
    let Object { kind, name, settings, .. } = request.object.unwrap_or_default();
    call.service::<dyn Configuration>().create(&call.principal, &kind, &name, &settings).await?;
    Ok(CreateObjectResponse {})
}

async fn delete_object(
    call: Call,
    DeleteObjectRequest { kind, name, force }: DeleteObjectRequest,
) -> Answer<DeleteObjectResponse> {
    let purged = call.service::<dyn Configuration>().delete(&call.principal, &kind, &name, force).await?;
    Ok(DeleteObjectResponse { purged })
}

async fn reload(call: Call, request: ReloadRequest) -> Answer<ReloadResponse> {
    let changes = call.service::<dyn Configuration>().reload(request.dry_run).await?;
    let change = |KeyChange { key, old, new, note }| Change { key, old, new, note };
    Ok(ReloadResponse { changes: changes.into_iter().map(change).collect() })
}
