//! Lets a type of ours stand for a Kubernetes kind, so that `Api` reads and writes it. kube's own
//! derive does this too, but not for a generic type.

/// Implements `kube::Resource` for `$wrapper<K>`, which has a `metadata` field, as the kind `K`.
macro_rules! inherit_resource {
    ($wrapper:ident) => {
        impl<K: $crate::kubernetes::Object> kube::Resource for $wrapper<K> {
            type DynamicType = ();
            type Scope = K::Scope;

            fn kind((): &()) -> std::borrow::Cow<'_, str> {
                K::kind(&())
            }

            fn group((): &()) -> std::borrow::Cow<'_, str> {
                K::group(&())
            }

            fn version((): &()) -> std::borrow::Cow<'_, str> {
                K::version(&())
            }

            fn plural((): &()) -> std::borrow::Cow<'_, str> {
                K::plural(&())
            }

            fn metadata_api() -> bool {
                K::metadata_api()
            }

            fn meta(&self) -> &kube::api::ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut kube::api::ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

pub(crate) use inherit_resource;
