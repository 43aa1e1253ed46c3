package kube

import (
	"maps"
	"slices"
)

// An object is a piece of a manifest.
// Being untyped, it passes on fields that are newer than we are, for the cluster to judge.
type object = map[string]any

// merge returns base with a patch applied, and changes neither. Mappings merge, and null removes a key.
// A list of mappings merges by mountPath or name, and gains the items that match none. Anything else replaces.
func merge(base, patch any) any {
	switch patch := patch.(type) {
	case object:
		old, _ := base.(object)
		return mergeObjects(old, patch)
	case []any:
		old, _ := base.([]any)
		return mergeLists(old, patch)
	}
	return patch
}

func mergeObjects(base, patch object) object {
	merged := object{}
	maps.Copy(merged, base)
	for key, value := range patch {
		if value == nil {
			delete(merged, key)
		} else {
			merged[key] = merge(base[key], value)
		}
	}
	return merged
}

func mergeLists(base, patch []any) []any {
	merged := slices.Clone(base)
	for _, item := range patch {
		if _, ok := item.(object); !ok {
			return patch
		}
		key := mergeKey(item)
		i := slices.IndexFunc(base, func(old any) bool { return mergeKey(old) == key })
		if key != "" && i >= 0 {
			merged[i] = merge(merged[i], item)
		} else {
			merged = append(merged, item)
		}
	}
	return merged
}

// mergeKey returns what an item of a list is matched by, or "" if it has no such field.
func mergeKey(item any) string {
	o, _ := item.(object)
	if path, ok := o["mountPath"].(string); ok {
		return path
	}
	name, _ := o["name"].(string)
	return name
}
