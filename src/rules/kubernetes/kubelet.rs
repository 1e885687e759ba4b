//! Rules about Pods that the API server accepts, and that the scheduler, the kubelet or the
//! container runtime then never runs. The cause shows only in the Pod's Events.

use crate::model::images::Reference;
use crate::render::Field;
use crate::render::files::mounts_of;
use crate::rules::engine::prelude::*;
use crate::syntax::quantity::Quantity;

/// They run as root, and their own command is a shell that ends at once.
const BARE_IMAGES: [&str; 5] = ["busybox", "alpine", "debian", "ubuntu", "bash"];
/// No node has so many, and as millicores it is a common amount.
const TOO_MANY_CORES: Quantity = Quantity(100_000);
/// The container runtime itself needs more.
const TOO_LITTLE_MEMORY: Quantity = Quantity(1000 << 22);

rules!(
    /// The Pod stays in ContainerCreating, or its container cannot be started.
    #[deny(Operator, Crunchy)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.additionalVolumes[0].volumeSource.emptyDir.medium",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {emptyDir: {medium: \
             memory}}}]",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {emptyDir: {medium: \
             Memory}}}]"
        ),
        example(
            "spec.volume.subPath",
            "volume: {subPath: '$(PODNAME)', isSubPathExpr: true}",
            "volume: {subPath: '$(SCOPE)', isSubPathExpr: true}"
        )
    )]
    fn kubelet_refuses_volume<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for pods in subject.pod_sets() {
            for medium in pods.own_volumes().map(|it| it.at(&["emptyDir", "medium"])) {
                if medium
                    .non_empty()
                    .is_some_and(|it| it != "Memory" && !it.starts_with("HugePages"))
                {
                    report
                        .on(medium, "the kubelet knows no such medium")
                        .remedy("write Memory, or leave it out for the node's disk");
                }
            }
            for container in pods.containers() {
                for (mount, _) in mounts_of(container).take(100) {
                    undefined_in_path(subject, container, mount.get("subPathExpr"), report);
                }
            }
        }
    }

    /// The kubelet refuses to make the container. Where that rests on the image's user, this is a
    /// warning.
    #[deny(Operator, Crunchy)]
    #[remedy("set a runAsUser other than 0, or remove runAsNonRoot")]
    #[examples(example(
        "spec.initContainers[0].securityContext.runAsNonRoot",
        "initContainers: [{name: a, image: a, securityContext: {runAsNonRoot: true, runAsUser: \
         0}}]",
        "initContainers: [{name: a, image: a, securityContext: {runAsNonRoot: true, runAsUser: \
         101}}]"
    ))]
    fn root_forbidden<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for pods in subject.pod_sets() {
            for container in pods.containers() {
                let setting = |key| {
                    let own =
                        Some(container.at(&["securityContext", key])).filter(|it| it.is_set());
                    own.unwrap_or(pods.spec().at(&["securityContext", key]))
                };
                let flag = setting("runAsNonRoot");
                match setting("runAsUser").integer() {
                    _ if !flag.is_true() => {}
                    Some(0) => {
                        _ = report.on(flag, "this forbids the user 0, as whom the container runs")
                    }
                    // OpenShift fills in a user.
                    None if is_bare(container) => {
                        _ = report
                            .on(flag, "the image runs as root, which this forbids")
                            .only_warn_if(true)
                    }
                    _ => {}
                }
            }
        }
    }

    /// The container fails or never ends, so the Pod never becomes Ready.
    #[warn(Operator, Crunchy)]
    #[remedy("write each word as an item of the list, or use [sh, -c, LINE]")]
    #[examples(
        example(
            "spec.initContainers[0].command",
            "initContainers: [{name: a, image: a, command: [pg_isready, -h, shop-db]}]",
            "initContainers: [{name: a, image: a, command: [pg_isready, -h, other]}]"
        ),
        example(
            "spec.initContainers[0].command",
            "initContainers: [{name: a, image: a, command: [chown -R 101 /a]}]",
            "initContainers: [{name: a, image: a, command: [sh, -c, chown -R 101 /a]}]"
        ),
        example(
            "spec.initContainers[0].command",
            "initContainers: [{name: a, image: a, command: [sleep, infinity]}]",
            "initContainers: [{name: a, image: a, command: [sleep, '5']}]"
        ),
        example(
            "spec.sidecars[0].image",
            "sidecars: [{name: a, image: busybox}]",
            "sidecars: [{name: a, image: busybox, command: [sleep, infinity]}]"
        )
    )]
    fn container_command_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for pods in subject.pod_sets() {
            let all = pods
                .main_containers()
                .map(|it| (it, false))
                .chain(pods.init_containers().map(|it| (it, true)));
            for (container, is_init) in all {
                let (command, arguments) = (container.get("command"), container.get("args"));
                let words = Vec::from_iter(
                    command
                        .items()
                        .chain(arguments.items())
                        .take(20)
                        .filter_map(|it| it.text()),
                );
                let runs_once = is_init && container.get("restartPolicy").text() != Some("Always");
                let is_shell = |it: &str| matches!(it.rsplit('/').next(), Some("sh" | "bash"));
                let line = words.join(" ");
                match words[..] {
                    [program, ..] if command.has_children() && program.trim().contains(' ') => {
                        report.on(
                            command,
                            "the whole first item is taken for the name of a program",
                        );
                    }
                    [shell, script, ..]
                        if is_shell(shell) && !script.starts_with('-') && script.contains(' ') =>
                    {
                        report.on(
                            command,
                            "without -c, the shell takes the line for the name of a file",
                        );
                    }
                    [shell, "-c", word, _, ..]
                        if is_shell(shell) && word.bytes().all(|it| it.is_ascii_alphabetic()) =>
                    {
                        report
                            .on(command, "the shell runs only the one item that follows -c")
                            .remedy("write the whole line as that item");
                    }
                    _ if runs_once
                        && ["sleep infinity", "tail -f /dev/null"]
                            .iter()
                            .any(|it| line.trim_end().ends_with(it)) =>
                    {
                        report
                            .on(
                                command,
                                "this never ends, and PostgreSQL starts only after it",
                            )
                            .remedy("make it a sidecar");
                    }
                    _ if runs_once && waits_for_itself(subject, &line) => {
                        report
                            .on(
                                command,
                                "this waits for the cluster's own PostgreSQL, which \
                            starts only after it",
                            )
                            .remedy("run it from a Job");
                    }
                    [] if !runs_once && is_bare(container) && !container.get("stdin").is_true() => {
                        report
                            .on(
                                container.get("image"),
                                "this image's own command ends at once, \
                            so the container restarts for ever",
                            )
                            .remedy(
                                "give it a command that \
                            runs on",
                            );
                    }
                    _ => {}
                }
            }
        }
    }

    /// The Pod stays Pending, or its container cannot be started.
    #[warn(Operator, Managed, Crunchy)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.resources.requests.cpu",
            "resources: {requests: {cpu: '500'}, limits: {cpu: '500'}}",
            "resources: {requests: {cpu: 500m}}"
        ),
        example(
            "spec.schedulerName",
            "schedulerName: default",
            "schedulerName: volcano"
        )
    )]
    fn pod_never_runs<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for pods in subject.pod_sets() {
            let scheduler = pods.spec().get("schedulerName");
            let is_slip = |it: &str| {
                it != "default-scheduler"
                    && (matches!(it, "default" | "kube-scheduler" | "scheduler")
                        || strsim::damerau_levenshtein(&it.to_lowercase(), "default-scheduler")
                            <= 2)
            };
            if scheduler
                .non_empty()
                .is_some_and(|it| it.len() < 64 && is_slip(it))
            {
                report
                    .on(scheduler, "no scheduler is likely to have this name")
                    .remedy("write default-scheduler, or leave it out");
            }
            for resources in pods.containers().map(|it| it.get("resources")) {
                let cpu = resources.at(&["requests", "cpu"]);
                if cpu.quantity() >= Some(TOO_MANY_CORES) {
                    report
                        .on(cpu, "this counts in whole CPUs, so hardly a node has room")
                        .remedy("for thousandths of a CPU, write an m after the number");
                }
                let memory = resources.at(&["limits", "memory"]);
                if memory
                    .quantity()
                    .is_some_and(|it| it > Quantity::ZERO && it < TOO_LITTLE_MEMORY)
                {
                    report
                        .on(
                            memory,
                            "this counts in bytes, and no container starts with so few",
                        )
                        .remedy("write a unit, as in 128Mi");
                }
            }
        }
    }

    /// The kubelet fills in `$(NAME)` only from the variables above it in the list, and in a
    /// subPath only with isSubPathExpr. Otherwise the text stays as it is.
    #[warn(Operator)]
    #[remedy("define the variable first, or correct its name")]
    #[examples(
        example(
            "spec.env[0].value",
            "env: [{name: A, value: '$(B)'}, {name: B, value: b}]",
            "env: [{name: B, value: b}, {name: A, value: '$(B)'}]"
        ),
        example(
            "spec.volume.subPath",
            "volume: {subPath: '$(SCOPE)'}",
            "volume: {subPath: '$(SCOPE)', isSubPathExpr: true}"
        )
    )]
    fn variable_not_filled_in<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for container in subject.render().instances().containers() {
            for path in mounts_of(container).map(|it| it.0.get("subPath")) {
                if path
                    .text()
                    .is_some_and(|it| references(it).next().is_some())
                {
                    report
                        .on(
                            path,
                            "this is taken as it stands, so all Pods get a folder of this name",
                        )
                        .remedy("set isSubPathExpr");
                }
            }
            for (index, variable) in container
                .get("env")
                .items()
                .enumerate()
                .take(200)
                .filter(|it| it.1.written().is_some())
            {
                let mut names = references(variable.get("value").text().unwrap_or_default());
                let is_above = |name| {
                    container
                        .get("env")
                        .items()
                        .take(index)
                        .any(|it| it.get("name").text() == Some(name))
                };
                if let Some(name) = names
                    .find(|it| {
                        !is_above(it) && *it != "PATH" && !is_operators(subject, container, it)
                    })
                    .filter(|_| !container.get("envFrom").has_children())
                {
                    report.on(
                        variable.get("value"),
                        format!("no variable {} stands above this one", Quoted(name)),
                    );
                }
            }
        }
    }
);

/// Whether a command line connects to this Pod, or to the primary's Service.
fn waits_for_itself(subject: &Subject<'_>, line: &str) -> bool {
    let words = Vec::from_iter(
        line.split([' ', '\n', ';', '=', '@', ':', '"', '\''])
            .take(500),
    );
    let is_own = |it: &&str| {
        matches!(*it, "localhost" | "127.0.0.1") || it.split('.').next() == Some(subject.name)
    };
    words
        .iter()
        .any(|it| matches!(*it, "pg_isready" | "psql" | "nc"))
        && words.iter().any(is_own)
        && !line.contains("||")
}

fn is_bare(container: Field<'_, '_>) -> bool {
    let image = Reference::parse(container.get("image").text().unwrap_or_default());
    BARE_IMAGES.contains(&image.name)
        && matches!(
            image.folder,
            "" | "library" | "docker.io" | "docker.io/library"
        )
}

/// The names in each `$(NAME)`. One in lower case is more likely a command for a shell, and
/// Kubernetes adds variables for Services by itself.
fn references(text: &str) -> impl Iterator<Item = &str> {
    let starts = text
        .match_indices("$(")
        .filter(|it| !text[..it.0].ends_with('$'));
    let names = starts
        .take(50)
        .filter_map(|it| Some(text[it.0 + 2..].split_once(')')?.0));
    names.filter(|name| {
        !name.is_empty()
            && name
                .bytes()
                .all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
            && !name.contains("_SERVICE_")
            && !name.contains("_PORT_")
    })
}

fn is_operators(subject: &Subject<'_>, container: Field<'_, '_>, name: &str) -> bool {
    subject.mode == Operator
        && container.get("name").text() == Some("postgres")
        && subject
            .render()
            .cluster
            .own_variable_names()
            .contains(&name)
}

fn undefined_in_path<'a>(
    subject: &Subject<'a>,
    container: Field<'_, 'a>,
    path: Field<'_, 'a>,
    report: &mut Reporter<'a>,
) {
    let is_defined = |name: &&str| {
        container
            .get("env")
            .items()
            .any(|it| it.get("name").text() == Some(name))
    };
    if let Some(name) = references(path.text().unwrap_or_default())
        .find(|it| !is_defined(it) && !is_operators(subject, container, it))
    {
        let may_be_unseen = subject.mode == Crunchy
            || subject.has_unseen_variables()
            || container.get("envFrom").has_children();
        report
            .on(
                path,
                format!(
                    "the container has no variable {}, so it is never made",
                    Quoted(name)
                ),
            )
            .remedy("add the variable to spec.env, or use POD_NAMESPACE or SCOPE")
            .only_warn_if(may_be_unseen);
    }
}
