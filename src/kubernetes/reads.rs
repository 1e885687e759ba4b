//! Reads within a time limit, whose errors name the object.

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use k8s_openapi::NamespaceResourceScope;
use kube::api::{ListParams, ObjectList, ObjectMeta, Request};
use kube::{Api, Client};

use super::call::{Object, call, has_code};
use super::guarded::Guarded;

const PAGE_SIZE: u32 = 500;

/// The objects of kind `K` in one namespace, or in all.
pub fn within<K>(client: &Client, namespace: Option<&str>) -> Api<K>
where
    K: Object<Scope = NamespaceResourceScope>,
{
    match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    }
}

pub async fn get<K: Object>(api: &Api<K>, name: &str) -> Result<Option<K>> {
    call(format!("get {} {name}", K::kind(&())), api.get_opt(name)).await
}

pub async fn get_metadata<K: Object>(api: &Api<K>, name: &str) -> Result<Option<ObjectMeta>> {
    let object = call(
        format!("get {} {name}", K::kind(&())),
        api.get_metadata_opt(name),
    )
    .await?;
    Ok(object.map(|object| object.metadata))
}

/// Every page of a list, without the objects that cannot be read. It is empty also where the kind
/// does not exist.
pub async fn list_all<K: Object>(api: &Api<K>, label_selector: &str) -> Result<Vec<K>> {
    list_where(api, ListParams::default().labels(label_selector)).await
}

/// `list_all` with any selectors.
pub async fn list_where<K: Object>(api: &Api<K>, params: ListParams) -> Result<Vec<K>> {
    let mut params = params.limit(PAGE_SIZE);
    let (client, mut items) = (api.clone().into_client(), Vec::new());
    loop {
        let request = Request::new(api.resource_url()).list(&params)?;
        let page = client.request::<ObjectList<Guarded<K>>>(request);
        let page = match call(format!("list {}", K::kind(&())), page).await {
            Err(error) if has_code(&error, 404) => return Ok(items),
            outcome => outcome?,
        };
        items.extend(page.items.into_iter().filter_map(|item| item.object));
        match page.metadata.continue_ {
            Some(token) if !token.is_empty() => params = params.continue_token(&token),
            _ => return Ok(items),
        }
    }
}

/// The time by the API server's clock, to the second.
pub async fn server_time(client: &Client) -> Result<Timestamp> {
    let request = hyper::Request::get("/version").body(Vec::new().into())?;
    let response = call("get the API server's time", client.send(request)).await?;
    let date = response.headers().get(hyper::header::DATE);
    let date = date.context("the API server does not tell its time")?;
    Ok(DateTimeParser::new().parse_timestamp(date)?)
}
