//go:build !amd64

package pgvalue

func loopFor(Encoder) columnLoop { return nil }
