//! Makes a lookup in a manifest's surroundings, by one read of the API server.

use anyhow::{Context, Result, bail, ensure};
use kube::Client;
use kube::api::{GetParams, ListParams, Request};

use crate::document::{Cursor, Document, RawJson, Scope};
use crate::kubernetes::{call, has_code};
use crate::model::neighbour::{Kind, Neighbour};
use crate::model::surroundings::{Lookup, Selection};
use crate::syntax::names::is_dns_label;

pub const PAGE_SIZE: u32 = 250;
/// A longer list of whole objects counts as unknown, which bounds the memory of a review.
const MAX_OBJECTS: usize = 2000;

/// `namespace` is that of the manifest.
pub async fn look_up(
    client: &Client,
    lookup: &Lookup,
    namespace: &str,
    may_be_cached: bool,
) -> Result<Vec<Neighbour>> {
    let Lookup { kind, selection } = lookup;
    let is_everywhere = lookup.is_about_other_namespaces()
        || (*selection == Selection::Outlines && namespace.is_empty());
    let request = request(*kind, (!is_everywhere).then_some(namespace))?;
    let only_metadata = *selection == Selection::Outlines
        || matches!(kind, Kind::Namespace | Kind::PriorityClass | Kind::Pod);
    let read = Read {
        client,
        kind: *kind,
        request,
        only_metadata,
    };
    let (paged, cached) = (
        ListParams::default().limit(PAGE_SIZE),
        ListParams::default().match_any(),
    );
    match selection {
        // The API server's cache spares it a call of etcd.
        Selection::Named(name) if may_be_cached => read.one(name, GetParams::any()).await,
        Selection::Named(name) => read.one(name, GetParams::default()).await,
        Selection::All if may_be_cached => read.list(cached).await,
        Selection::All | Selection::Everywhere | Selection::Holding(_) | Selection::Outlines => {
            read.list(paged).await
        }
        Selection::Labelled(key, value) => read.list(paged.labels(&format!("{key}={value}"))).await,
        Selection::WithNodePorts => match read.list(cached.fields("spec.type!=ClusterIP")).await {
            // Kubernetes has this selector since 1.31.
            Err(error) if has_code(&error, 400) => read.list(paged).await,
            outcome => outcome,
        },
    }
}

fn request(kind: Kind, namespace: Option<&str>) -> Result<Request> {
    let (group, version, plural) = kind.resource();
    let root = if group.is_empty() {
        "api".to_owned()
    } else {
        format!("apis/{group}")
    };
    Ok(Request::new(
        match namespace.filter(|_| kind.is_namespaced()) {
            None => format!("/{root}/{version}/{plural}"),
            Some(name) if is_dns_label(name) => {
                format!("/{root}/{version}/namespaces/{name}/{plural}")
            }
            Some(_) => bail!("the manifest has no usable namespace"),
        },
    ))
}

pub struct Page<'a> {
    /// Each as JSON.
    pub items: Vec<&'a str>,
    /// How many come after them. The API server tells that only of a list with no selector.
    pub remaining: Option<usize>,
}

pub struct Read<'a> {
    client: &'a Client,
    kind: Kind,
    request: Request,
    only_metadata: bool,
}

impl<'a> Read<'a> {
    /// Of whole objects, in one namespace or in all.
    pub fn whole(client: &'a Client, kind: Kind, namespace: Option<&str>) -> Result<Self> {
        Ok(Self {
            client,
            kind,
            request: request(kind, namespace)?,
            only_metadata: false,
        })
    }

    /// `None` if the object, or its whole kind, does not exist.
    async fn text(&self, verb: &str, request: hyper::Request<Vec<u8>>) -> Result<Option<String>> {
        let action = format!("{verb} {}", self.kind.resource().2);
        match call(action, self.client.request_text(request)).await {
            Err(error) if has_code(&error, 404) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub fn digest(&self, json: &str) -> Result<Neighbour> {
        Ok(Neighbour::read(
            self.kind,
            Document::from_json_in(json, Scope::Object)?.root(),
        ))
    }

    async fn one(&self, name: &str, params: GetParams) -> Result<Vec<Neighbour>> {
        let request = match self.only_metadata {
            true => self.request.get_metadata(name, &params)?,
            false => self.request.get(name, &params)?,
        };
        self.text("get", request)
            .await?
            .iter()
            .map(|json| self.digest(json))
            .collect()
    }

    async fn list(&self, params: ListParams) -> Result<Vec<Neighbour>> {
        let mut found = Vec::new();
        self.each_page(params, |page| {
            // One tenant's object that cannot be read hides no other.
            found.extend(page.items.iter().flat_map(|it| self.digest(it)));
            ensure!(
                self.only_metadata || found.len() <= MAX_OBJECTS,
                "there are too many {}",
                self.kind.resource().2
            );
            Ok(())
        })
        .await?;
        Ok(found)
    }

    pub async fn each_page(
        &self,
        mut params: ListParams,
        mut each: impl FnMut(Page<'_>) -> Result<()>,
    ) -> Result<()> {
        loop {
            let request = match self.only_metadata {
                true => self.request.list_metadata(&params)?,
                false => self.request.list(&params)?,
            };
            let Some(text) = self.text("list", request).await? else {
                return Ok(());
            };
            let page = Cursor::read(&text, Cursor::fields)?;
            let part = |name| {
                page.iter()
                    .find(|(key, part)| key == name && !part.is_null())
                    .map(|it| it.1)
            };
            let (metadata, mut items) = (
                part("metadata").context("a list has no metadata")?,
                Vec::new(),
            );
            Cursor::read(part("items").map_or("[]", RawJson::text), |list| {
                list.each_item(|item| item.value().map(|it| items.push(it.text())))
            })?;
            let remaining = metadata.get("remainingItemCount").and_then(RawJson::parse);
            each(Page { items, remaining })?;
            let token = metadata.get("continue").and_then(RawJson::parse::<String>);
            match token.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(()),
            }
        }
    }
}
